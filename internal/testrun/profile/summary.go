package profile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/record"
)

// The reasons that later runs and readers depend on. Released profiles hold these very words.
const (
	outOfMemory = "ran out of GPU memory"
	outgrown    = "it skipped itself when it saw only some of the cards"
	escaped     = "it used a card that it was not given"
)

// summarized returns the test with its summary computed from its runs, of which it has some.
func (t Test) summarized() Test {
	s := summarize(t.Runs, t.MinGPUs)
	s.Machine, s.Runs, s.MinGPUs, s.Shards = t.Machine, t.Runs, t.MinGPUs, shardSummaries(t.Runs, t.MinGPUs)
	// Utilisation is not measured beside neighbours, so the last known figures outlive the window.
	s.Utilization = cmp.Or(s.Utilization, t.Utilization)
	return s
}

func summarize(runs []Run, minGPUs int) Test {
	s := Test{GPUs: minGPUs}
	var peak int64
	for _, run := range runs {
		peak, s.GPUs = max(peak, peakOf(run)), max(s.GPUs, run.GPUs)
		s.HostMemoryMiB = max(s.HostMemoryMiB, run.HostMemoryMiB)
	}
	shards := byShard(runs)
	if len(shards) > 1 && !slices.ContainsFunc(shards[0], Run.complete) {
		delete(shards, 0) // These runs are from before the test was sharded.
	}
	for _, shard := range slices.Sorted(maps.Keys(shards)) {
		s.Failure = cmp.Or(s.Failure, standingFailure(shards[shard]))
		s.Unknown = cmp.Or(s.Unknown, whyUnknown(shards[shard]))
	}
	if s.Unknown == "" && peak == 0 && s.GPUs > 0 {
		s.Unknown = "it needs a card, but its memory there was not measured"
	}
	if s.Unknown == "" {
		s.PeakMiB, s.CardsMiB = &peak, largestByCard(runs)
	}
	timed := typical(runs)
	s.Seconds = median(timed, func(r Run) float64 { return r.Seconds })
	s.CPUSeconds = median(timed, func(r Run) float64 { return r.CPUSeconds })
	s.Utilization = utilization(timed)
	return s
}

func byShard(runs []Run) map[int][]Run {
	if !slices.ContainsFunc(runs, func(r Run) bool { return r.Shard != 0 }) {
		return map[int][]Run{0: runs}
	}
	shards := map[int][]Run{}
	for _, run := range runs {
		shards[run.Shard] = append(shards[run.Shard], run)
	}
	return shards
}

// shardSummaries sums up each shard of the test as it was last split. Runs from another split held
// other cases, so they count only for the test as a whole.
func shardSummaries(runs []Run, minGPUs int) []Test {
	total := runs[len(runs)-1].Shards
	if total < 2 {
		return nil
	}
	shards := byShard(slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Shards != total }))
	var summaries []Test
	for shard := 1; shard <= total; shard++ {
		if len(shards[shard]) == 0 {
			return nil
		}
		summaries = append(summaries, summarize(shards[shard], minGPUs))
	}
	return summaries
}

// largestByCard returns the largest peak at each position among the cards, if the runs tell them.
func largestByCard(runs []Run) []int64 {
	largest := []int64{0}
	for _, run := range runs {
		if run.CardsMiB == nil && run.PeakMiB != nil {
			if run.GPUs > 1 {
				return nil
			}
			largest[0] = max(largest[0], *run.PeakMiB)
		}
		for i, mib := range run.CardsMiB {
			if i == len(largest) {
				largest = append(largest, 0)
			}
			largest[i] = max(largest[i], mib)
		}
	}
	if len(largest) == 1 {
		return nil
	}
	return largest
}

// standingFailure returns the failure of a shard that casts doubt on its needs, if it has one: it
// has never passed, it lately ran out of memory, or it fails every time with some cards hidden. Any
// other failure is the test's own affair, and changes nothing.
func standingFailure(runs []Run) string {
	passedOnce := slices.ContainsFunc(runs, func(r Run) bool { return r.Failure == "" })
	passes, narrowed := 0, 0
	for _, run := range slices.Backward(runs) {
		switch {
		case passes == PassesToForgive:
			return ""
		case run.Failure == "":
			passes++
		case run.Retried:
		case run.Failure == outOfMemory || !passedOnce:
			return run.Failure
		case run.Narrowed && passes == 0:
			if narrowed++; narrowed == failedWindow {
				return run.Failure
			}
		}
	}
	return ""
}

func whyUnknown(runs []Run) string {
	last := runs[len(runs)-1]
	switch {
	case slices.ContainsFunc(runs[max(0, len(runs)-PassesToForgive):], func(r Run) bool { return r.Escaped }):
		return escaped
	case last.Outgrown:
		return outgrown
	case slices.ContainsFunc(runs, Run.complete):
		return ""
	case last.Failure != "":
		return "it has not passed while measured"
	}
	return cmp.Or(last.Unknown, "its memory was not measured")
}

// typical returns the runs whose durations say most: whole runs that passed, or else any that passed.
func typical(runs []Run) []Run {
	passed := slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Failure != "" || r.Seconds == 0 })
	if len(passed) == 0 {
		return runs
	}
	if slices.ContainsFunc(passed, func(r Run) bool { return !r.Filtered }) {
		return slices.DeleteFunc(passed, func(r Run) bool { return r.Filtered })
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
