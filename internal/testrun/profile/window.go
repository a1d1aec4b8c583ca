package profile

// A test keeps its recent runs, and its peak is the largest among them. So a peak rises at once, and
// falls only when the run behind it has been pushed out.
//
// Runs push out only runs of their own shard and quality. Take a test that was measured exactly at
// 6,784 MiB. A hundred coarse runs that each see 640 MiB replace one another, and the peak stays at
// 6,784 MiB. Twenty exact runs at 640 MiB bring it down.

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// Window is how many exact runs of each shard are kept.
	Window = 20
	// PassesToForgive is how many passing runs clear a failure.
	PassesToForgive = 3

	// The other runs are kept for their durations and verdicts.
	lowerBoundWindow = 5
	failedWindow     = 3
	untrustedWindow  = PassesToForgive

	// maxClockSkew is how far ahead of this machine's clock a run may start and still be believed.
	maxClockSkew = 5 * time.Minute
)

// quality is how much a run says about its test's peak.
type quality int

const (
	exact      quality = iota // It passed, and its peak is the true one.
	coarse                    // It passed, and the true peak may be higher.
	filtered                  // It passed, perhaps without its largest case.
	failed                    // It may have stopped short of its peak.
	unmeasured                // It has no peak.
)

func (r Run) quality() quality {
	switch {
	case r.PeakMiB == nil:
		return unmeasured
	case r.Failure != "":
		return failed
	case r.Filtered:
		return filtered
	case r.Coarse:
		return coarse
	}
	return exact
}

// series identifies the runs that push each other out.
type series struct {
	shard   int
	quality quality
}

func (s series) size() int {
	return [...]int{exact: Window, coarse: lowerBoundWindow, filtered: lowerBoundWindow, failed: failedWindow, unmeasured: untrustedWindow}[s.quality]
}

func bySeries(runs []Run) map[series][]Run {
	all := map[series][]Run{}
	for _, run := range runs {
		key := series{run.Shard, run.quality()}
		all[key] = append(all[key], run)
	}
	for _, runs := range all {
		slices.SortStableFunc(runs, compareRuns)
	}
	return all
}

func compareRuns(a, b Run) int {
	return cmp.Or(a.when().Compare(b.when()), cmp.Compare(a.Shard, b.Shard))
}

// slide adds runs to those that a test keeps, and reports whether any was new.
func slide(old, added []Run) (kept []Run, changed bool) {
	old, added = notInFuture(old), notInFuture(added)
	all := bySeries(old)
	before := maps.Clone(all)
	for key, runs := range bySeries(added) {
		if key.quality != exact && key.quality != unmeasured { // These are superseded by exact runs too.
			runs = admit(runs, before[series{key.shard, exact}], Window, old)
		}
		if fresh := admit(runs, all[key], key.size(), old); len(fresh) > 0 {
			all[key], changed = advance(all[key], fresh, key), true
		}
	}
	dropSuperseded(all)
	dropRetiredShards(all)
	for _, runs := range all {
		kept = append(kept, runs...)
	}
	slices.SortFunc(kept, func(a, b Run) int {
		return cmp.Or(compareRuns(a, b), cmp.Compare(peakOf(a), peakOf(b)), cmp.Compare(a.quality(), b.quality()))
	})
	return kept, changed
}

// notInFuture places the runs of a clock that is ahead at the present. They would otherwise count
// as the newest for ever, and shut all others out.
func notInFuture(runs []Run) []Run {
	now := time.Now().UTC().Truncate(time.Microsecond)
	runs = slices.Clone(runs)
	for i, run := range runs {
		if run.when().After(now.Add(maxClockSkew)) {
			runs[i].Placed = now
		}
	}
	return runs
}

// admit leaves out the runs that are known already, and those that are older than all of a full
// series. An old run that needs more than any other may come from a clock that is behind, so it is
// admitted as the newest.
func admit(runs, peers []Run, size int, known []Run) (fresh []Run) {
	for _, run := range runs {
		if slices.ContainsFunc(known, run.same) {
			continue
		}
		if len(peers) >= size && !run.Start.IsZero() && run.when().Before(peers[len(peers)-size].when()) {
			if !run.exceeds(peers) {
				continue
			}
			run.Placed = peers[len(peers)-1].when().Add(time.Microsecond)
		}
		fresh = append(fresh, run)
	}
	return fresh
}

func (r Run) same(other Run) bool {
	return r.Start.Equal(other.Start) && r.Shard == other.Shard && peakOf(r) == peakOf(other)
}

// exceeds reports whether the run needs more of something than each of the others does.
func (r Run) exceeds(others []Run) bool {
	above := func(demand func(Run) int64) bool {
		return !slices.ContainsFunc(others, func(other Run) bool { return demand(other) >= demand(r) })
	}
	for position := range r.CardsMiB {
		if above(func(run Run) int64 { return run.peakOn(position) }) {
			return true
		}
	}
	return above(peakOf) || above(func(run Run) int64 { return int64(run.GPUs) })
}

func (r Run) peakOn(position int) int64 {
	switch {
	case position < len(r.CardsMiB):
		return r.CardsMiB[position]
	case r.CardsMiB == nil && position < r.GPUs:
		return peakOf(r)
	}
	return 0
}

// advance keeps the newest runs of a series, and some older ones that need more than those do: any
// that has just arrived, so that it raises the budget, and any whose successors are lower bounds.
func advance(old, fresh []Run, key series) []Run {
	all := slices.Concat(old, fresh)
	slices.SortStableFunc(all, compareRuns)
	all = slices.CompactFunc(all, Run.same)
	cut := max(0, len(all)-key.size())
	kept, older := slices.Clone(all[cut:]), all[:cut]
	slices.SortStableFunc(older, func(a, b Run) int { return cmp.Or(cmp.Compare(peakOf(b), peakOf(a)), b.GPUs-a.GPUs) })
	areLowerBounds := key.quality != exact && key.quality != unmeasured
	for _, run := range older {
		if run.exceeds(kept) && (areLowerBounds || slices.ContainsFunc(fresh, run.same)) {
			kept = append(kept, run)
		}
	}
	slices.SortStableFunc(kept, compareRuns)
	return kept
}

// dropSuperseded forgets a run of lesser quality once a whole window of exact ones has followed it.
func dropSuperseded(all map[series][]Run) {
	for key, runs := range all {
		best := all[series{key.shard, exact}]
		if key.quality == exact || len(best) < Window {
			continue
		}
		horizon := best[len(best)-Window].when()
		if all[key] = slices.DeleteFunc(runs, func(run Run) bool { return run.when().Before(horizon) }); len(all[key]) == 0 {
			delete(all, key)
		}
	}
}

// dropRetiredShards forgets a shard that has not run during a whole window of another.
func dropRetiredShards(all map[series][]Run) {
	var horizon time.Time
	newest := map[int]time.Time{}
	for key, runs := range all {
		if last := runs[len(runs)-1].when(); last.After(newest[key.shard]) {
			newest[key.shard] = last
		}
		if key.quality == exact && len(runs) >= Window && runs[len(runs)-Window].when().After(horizon) {
			horizon = runs[len(runs)-Window].when()
		}
	}
	for key := range all {
		// Shards start minutes apart, so a day of grace keeps one batch of repeated runs whole.
		if newest[key.shard].Add(24 * time.Hour).Before(horizon) {
			delete(all, key)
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
