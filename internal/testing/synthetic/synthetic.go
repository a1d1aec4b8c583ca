// Package synthetic generates suites for benchmarks and tests: three from the figures that real projects
// have published, and a made-up one of any size. A seed always gives the same suite.
package synthetic

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// Test holds memory for a time.
type Test struct {
	Name    string
	PeakMiB int64 // In whole 2 MiB pages; 0 for a test that uses no GPU.
	Seconds float64

	// The phases within Seconds, all optional: a start with no memory, then LoadMiB, and the peak for
	// the last PeakSeconds. Kernels run for BusySeconds in all, in bursts between the two.
	StartupSeconds, PeakSeconds, BusySeconds float64
	LoadMiB                                  int64
}

// longestBurst is the most seconds for which a test runs kernels without a pause.
const longestBurst = 0.02

// Steps returns the arguments with which the workload program acts the test out. Its memory includes
// a context of that size.
func (t Test) Steps(contextMiB int64) (steps []string) {
	spend := func(step string, seconds float64) {
		if seconds >= 0.0005 {
			steps = append(steps, fmt.Sprintf("%s=%.0fms", step, 1000*seconds))
		}
	}
	if t.PeakMiB == 0 {
		spend("hold", t.Seconds)
		return steps
	}
	first, last := t.PeakMiB, 0.0
	if t.LoadMiB > 0 && t.PeakSeconds > 0 {
		first, last = t.LoadMiB, t.PeakSeconds
	}
	spend("hold", t.StartupSeconds)
	steps = append(steps, fmt.Sprintf("alloc=%dMiB", first-contextMiB))
	bursts := max(math.Ceil(t.BusySeconds/longestBurst), 1)
	for range int(bursts) {
		spend("busy", t.BusySeconds/bursts)
		spend("hold", (t.Seconds-t.StartupSeconds-t.BusySeconds-last)/bursts)
	}
	if first < t.PeakMiB {
		steps = append(steps, fmt.Sprintf("alloc=%dMiB", t.PeakMiB-first))
	}
	spend("hold", last)
	return steps
}

var classes = []struct {
	percent        int
	fromGiB, toGiB float64
}{{45, 0, 0}, {47, 0.3, 1}, {6, 1, 8}, {2, 8, 14}}

// Suite returns count tests in random order. To the nearest test, 45% use no GPU, 47% take 0.3 to 1 GiB,
// 6% take 1 to 8 GiB and 2% take 8 to 14 GiB. Durations are min(6, 0.2 + lognormal(-1.2, 1.2)) seconds.
func Suite(seed uint64, count int) []Test {
	random := rand.New(rand.NewPCG(seed, 0))
	tests := make([]Test, 0, count)
	percent := 0
	for _, class := range classes {
		for percent += class.percent; len(tests) < (count*percent+50)/100; {
			gib := class.fromGiB + (class.toGiB-class.fromGiB)*random.Float64()
			seconds := min(6, 0.2+math.Exp(-1.2+1.2*random.NormFloat64()))
			tests = append(tests, Test{PeakMiB: 2 * int64(gib*512), Seconds: math.Round(seconds*1000) / 1000})
		}
	}
	random.Shuffle(count, func(i, j int) { tests[i], tests[j] = tests[j], tests[i] })
	for i := range tests {
		tests[i].Name = fmt.Sprintf("test_%04d", i)
	}
	return tests
}

// LowerBound is the largest of the longest test, memory times seconds over the capacity, and total
// time over the jobs. It counts true peaks, with no headroom and no cost of starting a process.
func LowerBound(tests []Test, capacityMiB int64, jobs int) float64 {
	var longest, area, total float64
	for _, test := range tests {
		longest = max(longest, test.Seconds)
		area += float64(test.PeakMiB) * test.Seconds
		total += test.Seconds
	}
	return max(longest, area/float64(capacityMiB), total/float64(jobs))
}

// Bound is a time that no scheduler can beat if it reserves each test's true peak while the test runs.
// It is LowerBound, and also the time of the kernels and of the tests that take over half the card. A
// GPU test takes startSeconds longer than it says, and its memory is free freeSeconds after its end.
func (w Workload) Bound(startSeconds, freeSeconds float64) float64 {
	var longest, total, area, large, kernels float64
	for _, test := range w.Tests {
		seconds := test.Seconds
		if test.PeakMiB > 0 {
			seconds += startSeconds
		}
		longest, total, kernels = max(longest, seconds), total+seconds, kernels+test.BusySeconds
		area += float64(test.PeakMiB) / float64(w.CardMiB) * (seconds + freeSeconds)
		if 2*test.PeakMiB > w.CardMiB {
			large += seconds + freeSeconds
		}
	}
	// Nothing waits for the memory of the last tests.
	return max(longest, total/float64(w.Jobs), kernels, area-freeSeconds, large-freeSeconds)
}
