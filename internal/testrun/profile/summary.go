package profile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/record"
)

// summarized returns the test with its summary computed from its runs, of which it has some.
func (t Test) summarized() Test {
	s := Test{Machine: t.Machine, Runs: t.Runs, MinGPUs: t.MinGPUs, GPUs: t.MinGPUs}
	var peak int64
	shards := map[int][]Run{}
	for _, run := range t.Runs {
		peak, s.GPUs = max(peak, peakOf(run)), max(s.GPUs, run.GPUs)
		s.HostMemoryMiB = max(s.HostMemoryMiB, run.HostMemoryMiB)
		shards[run.Shard] = append(shards[run.Shard], run)
	}
	if len(shards) > 1 && !slices.ContainsFunc(shards[0], Run.complete) {
		delete(shards, 0) // from before the test was sharded
	}
	for _, shard := range slices.Sorted(maps.Keys(shards)) {
		s.Failure = cmp.Or(s.Failure, standingFailure(shards[shard]))
		s.Unknown = cmp.Or(s.Unknown, whyUnknown(shards[shard]))
	}
	if s.Unknown == "" && peak == 0 && s.GPUs > 0 {
		s.Unknown = "it needs a card, but its memory there was not measured"
	}
	if s.Unknown == "" {
		s.PeakMiB = &peak
	}
	timed := typical(t.Runs)
	s.Seconds = median(timed, func(r Run) float64 { return r.Seconds })
	s.CPUSeconds = median(timed, func(r Run) float64 { return r.CPUSeconds })
	// Utilisation is not measured beside neighbours, so the last known figures outlive the window.
	s.Utilization = cmp.Or(utilization(timed), t.Utilization)
	return s
}

// standingFailure returns the latest failure of a shard, unless passes since have cleared it.
func standingFailure(runs []Run) string {
	passes := 0
	for _, run := range slices.Backward(runs) {
		switch {
		case passes == PassesToForgive:
			return ""
		case run.Failure == "":
			passes++
		case !run.Retried:
			return run.Failure
		}
	}
	return ""
}

// outgrown makes a test's peak unknown, which gives it all cards for its next run.
const outgrown = "it skipped itself when it saw only some of the cards"

func whyUnknown(runs []Run) string {
	last := runs[len(runs)-1]
	switch {
	case last.Outgrown:
		return outgrown
	case slices.ContainsFunc(runs, Run.complete):
		return ""
	case last.Failure != "":
		return "it has not passed while measured"
	}
	return cmp.Or(last.Unknown, "its memory was not measured")
}

// typical returns the runs whose durations say most: those that passed, if any did.
func typical(runs []Run) []Run {
	passed := slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Failure != "" || r.Seconds == 0 })
	if len(passed) == 0 {
		return runs
	}
	return passed
}

func utilization(runs []Run) *record.Utilization {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Utilization == nil })
	if len(runs) == 0 {
		return nil
	}
	u := &record.Utilization{
		GPUMean:    median(runs, func(r Run) int { return r.Utilization.GPUMean }),
		MemoryMean: median(runs, func(r Run) int { return r.Utilization.MemoryMean }),
	}
	for _, run := range runs {
		u.GPUPeak, u.MemoryPeak = max(u.GPUPeak, run.Utilization.GPUPeak), max(u.MemoryPeak, run.Utilization.MemoryPeak)
	}
	return u
}

// median returns the upper median, so that it is always a value that was seen.
func median[T cmp.Ordered](runs []Run, figure func(Run) T) T {
	values := make([]T, len(runs))
	for i, run := range runs {
		values[i] = figure(run)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
