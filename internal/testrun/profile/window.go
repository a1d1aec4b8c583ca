package profile

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Window is how many trusted runs of each shard are kept. A peak counts until that many later
	// ones have pushed it out, so budgets rise at once and fall slowly.
	Window = 20
	// PassesToForgive is how many passing runs clear a failure.
	PassesToForgive = 3
	// untrustedWindow is how many runs without a peak are kept beside them, for their durations
	// and verdicts. They never push a peak out.
	untrustedWindow = PassesToForgive
)

// lane is a series of runs that push each other out.
type lane struct {
	shard   int
	trusted bool
}

func (l lane) size() int {
	if l.trusted {
		return Window
	}
	return untrustedWindow
}

func byLane(runs []Run) map[lane][]Run {
	lanes := map[lane][]Run{}
	for _, run := range slices.SortedStableFunc(slices.Values(runs), compareRuns) {
		key := lane{run.Shard, run.PeakMiB != nil}
		lanes[key] = append(lanes[key], run)
	}
	return lanes
}

func compareRuns(a, b Run) int {
	return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Shard, b.Shard))
}

// slide adds runs to a test's window and reports whether any was news.
func slide(old, added []Run) (kept []Run, changed bool) {
	lanes := byLane(old)
	for key, runs := range byLane(added) {
		fresh := slices.DeleteFunc(runs, func(run Run) bool { return isStale(run, lanes[key], key.size()) })
		if len(fresh) > 0 {
			lanes[key], changed = advance(lanes[key], fresh, key.size()), true
		}
	}
	dropOldUntrusted(lanes)
	dropRetiredShards(lanes)
	for _, runs := range lanes {
		kept = append(kept, runs...)
	}
	slices.SortFunc(kept, func(a, b Run) int { return cmp.Or(compareRuns(a, b), cmp.Compare(peakOf(a), peakOf(b))) })
	return kept, changed
}

// isStale reports whether a run is in the lane already, or has been pushed out of it.
func isStale(run Run, lane []Run, size int) bool {
	if len(lane) >= size && run.Start.Before(lane[len(lane)-size].Start) && !run.Start.IsZero() {
		return true
	}
	return slices.ContainsFunc(lane, run.same)
}

func (r Run) same(other Run) bool {
	return r.Start.Equal(other.Start) && peakOf(r) == peakOf(other)
}

// advance keeps the newest runs. However many arrive at once, the most demanding of them stay too,
// so that none is pushed out before it has raised the budget.
func advance(lane, fresh []Run, size int) []Run {
	all := slices.Concat(lane, fresh)
	slices.SortStableFunc(all, compareRuns)
	all = slices.CompactFunc(all, Run.same)
	kept := slices.Clone(all[max(0, len(all)-size):])
	for _, demand := range []func(Run) int64{peakOf, func(r Run) int64 { return int64(r.GPUs) }} {
		compare := func(a, b Run) int { return cmp.Compare(demand(a), demand(b)) }
		if most := slices.MaxFunc(fresh, compare); compare(most, slices.MaxFunc(kept, compare)) > 0 {
			kept = append(kept, most)
		}
	}
	slices.SortStableFunc(kept, compareRuns)
	return kept
}

// dropOldUntrusted forgets runs without a peak once a whole window of trusted ones has followed.
func dropOldUntrusted(lanes map[lane][]Run) {
	for key, runs := range lanes {
		trusted := lanes[lane{key.shard, true}]
		if key.trusted || len(trusted) < Window {
			continue
		}
		horizon := trusted[len(trusted)-Window].Start
		if lanes[key] = slices.DeleteFunc(runs, func(run Run) bool { return run.Start.Before(horizon) }); len(lanes[key]) == 0 {
			delete(lanes, key)
		}
	}
}

// dropRetiredShards forgets a shard that has not run during a whole window of another.
func dropRetiredShards(lanes map[lane][]Run) {
	var horizon time.Time
	newest := map[int]time.Time{}
	for key, runs := range lanes {
		if last := runs[len(runs)-1].Start; last.After(newest[key.shard]) {
			newest[key.shard] = last
		}
		if key.trusted && len(runs) >= Window && runs[len(runs)-Window].Start.After(horizon) {
			horizon = runs[len(runs)-Window].Start
		}
	}
	for key := range lanes {
		// Shards start minutes apart, so a day of grace keeps one batch of repeated runs whole.
		if newest[key.shard].Add(24 * time.Hour).Before(horizon) {
			delete(lanes, key)
		}
	}
}

// peakOf returns -1 for an unknown peak.
func peakOf(run Run) int64 {
	if run.PeakMiB == nil {
		return -1
	}
	return *run.PeakMiB
}
