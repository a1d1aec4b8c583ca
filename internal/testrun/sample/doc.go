// Package sample measures the GPU memory of running tests without slowing them.
//
// # Two readings
//
// The driver offers two readings of a card. Its used memory takes microseconds to read and is always
// true, but does not say whose the memory is. Its process list does say, but holds the driver's global
// lock for milliseconds, and every allocation on the host waits meanwhile. So used memory is polled
// often, and a list is read only after used memory has changed, and only when the host's rate limit
// allows (pace.go). One process on the host polls each card and shares both readings with the others
// through a file (reader.go).
//
// # From readings to a peak
//
// A test that had its cards to itself is measured by device: its peak is the highest reading less the
// one before it started. Beside neighbours it is measured by process: its peak is the most that any
// list gave its process tree. If neither works, the record has no figure, and says why.
//
// A list can miss a short peak, but the polls in between do not, and so they tell how much may have
// been missed. Suppose that a test runs beside a neighbour, and that these are the readings in MiB:
//
//	used memory    1500   1500   7500   1500   3500   3500
//	list: test      500                                500
//	list: other    1000                               3000
//
// The lists give the test a peak of 500. The rise to 3500 is still there in the second list, which
// shows that it is the neighbour's. The spike of 6000 came and went between the lists, so it may be the
// test's. The record says: peak 500, unseen 6000, coarse. A coarse peak is a lower bound, which may
// raise a budget and never lowers one.
package sample
