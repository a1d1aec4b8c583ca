package sample

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// tree is process 1, which has thread 11.
type tree struct{}

func (tree) Owner(id int) int { return map[int]int{1: 1, 11: 1}[id] }

// step is a reading of used memory, and the list that was read with it, if any.
type step struct {
	usedMiB int64
	entries []entry
}

// replay measures a run from its readings. The first is from before its start.
func replay(meter *Meter, alone bool, steps ...step) *record.Record {
	s := &Session{meter: meter, setting: Setting{Alone: func() bool { return alone }}}
	s.alone.Store(alone)
	s.Attach(tree{})
	base := steps[0].usedMiB
	g := &gauge{session: s, tally: newTally(16000, base)}
	s.gauges = []*gauge{g}
	for _, step := range steps[1:] {
		if g.noteMemory(step.usedMiB, time.Now()); step.entries != nil {
			g.noteList(list{usedMiB: step.usedMiB, entries: step.entries})
		}
	}
	rec := &record.Record{Cards: make([]record.Card, 1)}
	s.report(rec, false, nil)
	return rec
}

func TestWhatASeriesOfReadingsIsWorth(t *testing.T) {
	beside := func(own, other int64) step { return step{own + other, []entry{{1, own}, {11, own}, {2, other}}} }
	type outcome struct {
		Method               record.Method
		Peak, Unseen, Beside int64
	}
	for name, c := range map[string]struct {
		listing Listing
		alone   bool
		steps   []step
		want    outcome
	}{
		"one reading of a spike":      {Full, true, []step{{0, nil}, {200, nil}, {5000, nil}, {0, nil}}, outcome{record.ByDevice, 5000, 0, 0}},
		"above a resident":            {Full, true, []step{{300, nil}, {1300, nil}, {300, nil}}, outcome{record.ByDevice, 1000, 0, 300}},
		"a resident that wanders":     {Full, true, []step{{300, nil}, {320, nil}, {290, nil}}, outcome{record.ByDevice, 0, 0, 300}},
		"memory that no list shows":   {Full, true, []step{{0, nil}, {3000, []entry{{1, 500}}}, {0, nil}}, outcome{record.ByDevice, 3000, 0, 0}},
		"its own, freed late":         {Full, true, []step{{0, nil}, {700, []entry{{1, 700}}}}, outcome{record.ByDevice, 700, 0, 0}},
		"a stranger comes and stays":  {Full, true, []step{{0, nil}, beside(700, 4000), {4000, nil}}, outcome{record.ByProcess, 700, 0, 4000}},
		"a stranger leaves":           {Full, true, []step{{4000, nil}, {700, []entry{{1, 700}}}, {0, nil}}, outcome{record.ByProcess, 700, 0, 4000}},
		"and the IDs are the host's":  {HostIDs, true, []step{{4000, nil}, {700, nil}, {0, nil}}, outcome{record.Unmeasured, -1, 0, 4000}},
		"listed, but never seen":      {NoMemory, true, []step{{0, nil}, {0, []entry{{1, 0}}}}, outcome{record.Unmeasured, -1, 0, 0}},
		"nobody takes any memory":     {HostIDs, false, []step{{1000, nil}, {1000, nil}}, outcome{record.ByDevice, 0, 0, 0}},
		"a late free hides in a rise": {Full, true, []step{{2000, nil}, {3000, []entry{{1, 3000}}}}, outcome{record.ByProcess, 3000, 0, 2000}},
		"a neighbour grows":           {Full, false, []step{{1000, nil}, beside(500, 1000), {3500, nil}, beside(500, 3000)}, outcome{record.ByProcess, 500, 0, 0}},
		"the package's example": {
			Full, false, []step{{1000, nil}, beside(500, 1000), {7500, nil}, {1500, nil}, {3500, nil}, beside(500, 3000)},
			outcome{record.ByProcess, 500, 6000, 0},
		},
		"a rise after the last list": {Full, false, []step{{1000, nil}, beside(500, 1000), {7500, nil}}, outcome{record.ByProcess, 500, 6000, 0}},
		"which then belongs to nobody": {
			Full, false, []step{{1000, nil}, {1500, []entry{{1, 500}, {2, 1000}}}, {7500, []entry{{2, 1000}}}},
			outcome{record.ByProcess, 500, 6000, 0},
		},
	} {
		rec := replay(&Meter{Listing: c.listing}, c.alone, c.steps...)
		got := outcome{rec.Method, -1, rec.Cards[0].UnseenMiB, rec.LeftoverMiB}
		if peak, known := rec.PeakMiB(); known {
			got.Peak = peak
		}
		if diff := cmp.Diff(c.want, got); diff != "" || rec.Coarse != (c.want.Unseen > 0) {
			t.Errorf("%s: coarse is %v\n%s", name, rec.Coarse, diff)
		}
	}
}

func TestAbsenceCountsOnlyWhereTheListsAreKnownToWork(t *testing.T) {
	meter, absent := new(Meter), []step{{0, nil}, {1000, []entry{{2, 1000}}}}
	if rec := replay(meter, false, absent...); rec.Method != record.Unmeasured {
		t.Errorf("before any test was listed: %+v", rec)
	}
	replay(meter, false, step{0, nil}, step{500, []entry{{1, 500}}})
	if peak, known := replay(meter, false, absent...).PeakMiB(); peak != 0 || !known {
		t.Errorf("afterwards: %d MiB, known %v", peak, known)
	}
	if rec := replay(meter, false, step{0, nil}, step{900, nil}, step{0, []entry{}}); rec.Method != record.Unmeasured {
		t.Errorf("with a spike that no list saw: %+v", rec)
	}
}

func TestTheTruePeakLiesBetweenThePeakAndTheUnseen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		amount := rapid.Int64Range(1, 80)
		own, other := 100*amount.Draw(t, "own"), 100*amount.Draw(t, "other")
		steps, truth := []step{{other, nil}, {own + other, []entry{{1, own}, {2, other}}}}, own
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			// One of them changes between two readings. Changes that cancel within one poll cannot be seen.
			next := step{}
			switch rapid.IntRange(0, 2).Draw(t, "event") {
			case 0:
				own = 100 * amount.Draw(t, "own")
			case 1:
				other = 100 * amount.Draw(t, "other")
			default:
				next.entries = []entry{{1, own}, {2, other}}
			}
			next.usedMiB, truth = own+other, max(truth, own)
			steps = append(steps, next)
		}
		card := replay(new(Meter), false, steps...).Cards[0]
		if *card.PeakMiB > truth || *card.PeakMiB+card.UnseenMiB < truth {
			t.Fatalf("the peak was %d, but the record says %d and %d unseen", truth, *card.PeakMiB, card.UnseenMiB)
		}
	})
}

func TestARunWithoutListsKeepsAShortTraceAndItsSpike(t *testing.T) {
	run := newTally(16000, 0)
	run.addMemory(9000)
	for i := range int64(10 * longestTrace) {
		run.addMemory(i % 2)
	}
	if len(run.trace) > longestTrace || run.unseen() != 9000 {
		t.Errorf("%d readings kept, %d MiB unseen", len(run.trace), run.unseen())
	}
}

func TestTheLastTestsWorkIsNotCounted(t *testing.T) {
	var l load
	now := time.Now()
	l.begin(gpu.Utilization{GPU: 90}, now)
	for _, busy := range []int{60, 30, 0, 40, 20} {
		l.add(gpu.Utilization{GPU: busy}, now)
	}
	if diff := cmp.Diff(&record.Utilization{GPUPeak: 40, GPUMean: 20}, l.result()); diff != "" {
		t.Error(diff)
	}
}

func TestListingOf(t *testing.T) {
	for version, want := range map[string]Listing{"470.82.01": HostIDs, "535.104.05": HostIDs, "535.113.01": NoMemory, "560.35.03": NoMemory, "565.57.01": Full} {
		if ListingOf(version, true) != want || ListingOf(version, false) != Full {
			t.Errorf("driver %s: %v inside a namespace, %v outside", version, ListingOf(version, true), ListingOf(version, false))
		}
	}
}
