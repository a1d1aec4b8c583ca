// Package sim holds the tests of the simulated driver, which is C++ in the folders below.
//
// What it has in common with a real driver is tested in hardware/assumptions. The tests here cover
// what only a simulation has: its settings, its faults, its timing model and its record.
package sim
