// Package bandwidth is the bench's model: what to measure (Selection, Plan), what was measured
// (Report), and what that means (Gate). It touches no GPU and no clock.
//
// Offsets and sizes are bytes from the start of a card's scratch allocation. A rate is in GB/s,
// 10^9 bytes a second, and counts bytes as Convention says. The JSON forms of Plan and Report are
// part of gpuci's contract, and a saved Report is a Baseline.
package bandwidth

// Convention says how bytes are counted. Every output carries it.
const Convention = "GB/s is 10^9 bytes a second. A copy within a card counts bytes read plus bytes written; " +
	"a link counts its payload once, and both ways is the sum of the two directions."
