// Package synthetic generates seeded suites with the mix of real GPU projects, for benchmarks and
// tests: 45% of tests use no GPU, 47% take 0.3 to 1 GiB, 6% take 1 to 8 GiB and 2% take 8 to 14 GiB.
// Durations are min(6, 0.2 + lognormal(-1.2, 1.2)) seconds. A seed always gives the same suite.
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
}

var classes = []struct {
	percent        int
	fromGiB, toGiB float64
}{{45, 0, 0}, {47, 0.3, 1}, {6, 1, 8}, {2, 8, 14}}

// Suite returns count tests in random order, in the stated proportions to the nearest test.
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
