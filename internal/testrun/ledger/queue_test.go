package ledger

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// ask adds a job that runs for an hour and uses all of its budget at once.
func (w *world) ask(request Request) *job {
	if request.Cards == nil {
		request.Cards = w.cards
	}
	return w.arrive(request, job{lasts: time.Hour, percent: 100})
}

func (w *world) share(mib int64) *job { return w.ask(Request{BudgetMiB: mib, Count: 1}) }

func running(jobs ...*job) (started []bool) {
	for _, j := range jobs {
		started = append(started, !j.queued())
	}
	return started
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// This is the example at the top of queue.go.
func TestBackfillUsesSpareMemoryOrSpareTime(t *testing.T) {
	w := newWorld(16)
	a := w.ask(Request{BudgetMiB: 8, Seconds: 60})
	b, c, d := w.share(10), w.share(4), w.share(3)
	e := w.ask(Request{BudgetMiB: 3, Seconds: 5})
	expect(t, "running", running(a, b, c, d, e), []bool{true, false, true, false, true})
}

func TestSpareMemoryHoldsWhicheverHolderLeavesFirst(t *testing.T) {
	for small, want := range map[int64]bool{1000: true, 1001: false} {
		w := newWorld(16000)
		w.share(3000)
		w.share(8000)
		w.share(7000) // It has 1000 to spare if 3000 leaves first.
		expect(t, "backfilled", running(w.share(small)), []bool{want})
	}
}

func TestTestsSpreadOverTheCards(t *testing.T) {
	for name, c := range map[string]struct {
		request Request
		want    string
	}{
		"one card each":           {Request{BudgetMiB: 2000, Count: 1}, "0123"},
		"a context on every card": {Request{BudgetsMiB: []int64{2000, 200, 200, 200}}, "0123"},
		"too large to share one":  {Request{BudgetsMiB: []int64{9000, 200, 200, 200}}, "0123"},
		"in order":                {Request{BudgetMiB: 6000, Count: 1, InOrder: true}, "0011"},
	} {
		w, first := newWorld(16000, 16000, 16000, 16000), ""
		for range 4 {
			if j := w.ask(c.request); !j.Waiting() {
				first += j.Held[0].UUID
			}
		}
		expect(t, name, first, c.want)
	}
}

func TestEachBudgetFindsACardOfItsSize(t *testing.T) {
	w := newWorld(40000, 8000)
	expect(t, "held", w.ask(Request{BudgetsMiB: []int64{200, 30000}}).Held, []Holding{{UUID: "1", BudgetMiB: 200}, {UUID: "0", BudgetMiB: 30000}})
	if w.ask(Request{BudgetsMiB: []int64{9000, 9000}}) != nil {
		t.Error("two budgets were accepted for the one card that is large enough")
	}
}

func TestAJobThatSeesOneCardKnowsOfAStrangerOnTheOther(t *testing.T) {
	w := newWorld(16000, 16000)
	w.strangers["0"] = 14000
	both := w.ask(Request{BudgetMiB: 12000})
	one := w.ask(Request{BudgetMiB: 8000, Cards: w.cards[1:]})
	w.pass(settleTime+tick, false)
	expect(t, "running", running(both, one), []bool{false, true})
}

func TestASuspendedWaiterIsPassedOverAndKeepsItsTicket(t *testing.T) {
	w := newWorld(16000)
	first, asleep, next, last := w.ask(Request{}), w.ask(Request{}), w.ask(Request{}), w.ask(Request{})
	asleep.stopped = true
	w.end(first)
	w.pass(suspendedAfter-tick, false)
	expect(t, "at first", running(next), []bool{false})
	w.pass(2*tick, false)
	asleep.stopped = false
	w.end(next)
	w.pass(tick, false)
	expect(t, "running", running(next, asleep, last), []bool{true, true, false})
}

func TestAWaiterBehindASuspendedHolderKeepsNoCardIdle(t *testing.T) {
	w := newWorld(16000, 16000)
	w.share(1000).stopped = true
	both, small := w.ask(Request{}), w.share(1000)
	w.pass(suspendedAfter+tick, false)
	expect(t, "running", running(both, small), []bool{false, true})
	if text := w.plan().obstacles(both.Entry); !strings.Contains(text, "job1 (1000MiB, suspended)") {
		t.Errorf("the wait is explained as %q", text)
	}
}

func TestOfTwoHoldersThatCannotBothGrowTheLaterGivesUp(t *testing.T) {
	w := newWorld(16000)
	a, b := w.share(6000), w.share(6000)
	w.resize(a, 12000)
	w.resize(b, 12000)
	w.pass(2*tick, false)
	expect(t, "budget", a.BudgetMiB, int64(12000))
	expect(t, "the other remains", slices.Contains(w.jobs, b), false)
}

func TestOnlyIdleHoldersThatAreInTheWayAreWanted(t *testing.T) {
	for mib, want := range map[int64]map[string]bool{12000: {}, 13000: {"job3": true}, 15000: {"job2": true, "job3": true}} {
		w := newWorld(16000)
		w.share(8000)
		w.share(2000).Idle, w.share(2000).Idle = true, true
		w.share(mib)
		expect(t, "wanted", w.plan().wanted, want)
	}
}

// startsAfter returns how long a job waits, or -1 if that is over a minute.
func (w *world) startsAfter(j *job) time.Duration {
	for waited := time.Duration(0); waited < time.Minute; waited += tick {
		if !j.Waiting() {
			return waited
		}
		w.pass(tick, false)
	}
	return -1
}

func TestAWholeCardBesideAResident(t *testing.T) {
	for name, c := range map[string]struct {
		resident int64
		request  Request
		want     time.Duration
	}{
		"none":                      {0, Request{}, 0},
		"a display server":          {300, Request{}, settleTime},
		"a desktop":                 {5000, Request{}, lastingTime},
		"a desktop that is allowed": {5000, Request{ResidentMiB: 6000}, settleTime},
		"above what is allowed":     {5000, Request{ResidentMiB: 4000}, -1},
		"no room for the peak":      {5000, Request{PeakMiB: 12000}, -1},
		"most of the card":          {12000, Request{}, -1},
		"but room for the peak":     {12000, Request{PeakMiB: 2000}, lastingTime},
	} {
		w := newWorld(16000)
		w.strangers["0"] = c.resident
		j := w.ask(c.request)
		expect(t, name, w.startsAfter(j), c.want)
		expect(t, name+" blocks it", j.Waiting() && w.plan().blockedByResidents(j.Entry), c.want < 0)
		if c.want >= 0 {
			w.pass(tick, false)
			w.end(j)
			expect(t, name+", the second time", w.startsAfter(w.ask(c.request)), time.Duration(0))
		}
	}
}

func TestAResidentThatKeepsGrowingIsAccepted(t *testing.T) {
	w := newWorld(96000)
	w.strangers["0"] = 500
	j := w.ask(Request{})
	for i := 0; j.Waiting(); i++ {
		if w.strangers["0"] += 50; i == 600 {
			t.Fatal("it waits for over a minute")
		}
		w.pass(tick, false)
	}
}

func TestAWholeCardWaitsForLateMemoryHoweverSmall(t *testing.T) {
	for _, resident := range []int64{0, 300} {
		w := newWorld(16000)
		w.freeDelay, w.strangers["0"] = 4*time.Second, resident
		small := w.share(600)
		w.pass(3*time.Second, false)
		w.end(small)
		expect(t, "wait", w.startsAfter(w.ask(Request{})), w.freeDelay)
	}
}

// This is the example at the top of account.go, with each way for the drain to end.
func TestLateMemoryCannotHideBehindAHolderWhoseUseIsUnknown(t *testing.T) {
	for name, c := range map[string]struct {
		allocates, publishes, freeDelay, want time.Duration
	}{
		"it has allocated nothing":   {time.Hour, -1, 2 * time.Second, 2 * time.Second},
		"it publishes its use":       {0, 3 * time.Second, time.Second, time.Second},
		"the reading falls":          {0, -1, 2 * time.Second, 2 * time.Second},
		"the reading fell at once":   {0, -1, 0, 0},
		"its growth hides that fall": {3 * time.Second, -1, 2 * time.Second, drainLimit},
	} {
		w := newWorld(16000)
		w.freeDelay = c.freeDelay
		w.arrive(Request{Cards: w.cards, BudgetMiB: 8000}, job{lasts: time.Hour, percent: 75, allocates: c.allocates, publishes: c.publishes})
		b := w.arrive(Request{Cards: w.cards, BudgetMiB: 7000}, job{lasts: time.Hour, percent: 85, publishes: -1})
		w.pass(time.Second, false)
		w.end(b)
		expect(t, name, w.startsAfter(w.share(7000)), c.want)
	}
}

func TestFreeMemoryBesideOneHolder(t *testing.T) {
	card, now := Candidate{UUID: "a", CapacityMiB: 16000}, time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		used            *int64
		before, reading int64
		free            int64
	}{
		"a holder within its budget":        {nil, 0, 3000, 12000},
		"a resident from before":            {nil, 500, 3000, 11500},
		"more than the budget explains":     {nil, 0, 9000, 7000},
		"a stranger beside a known use":     {new(int64(1000)), 0, 3000, 10000},
		"a holder above its budget":         {new(int64(6000)), 0, 6000, 10000},
		"a resident that has left":          {new(int64(1000)), 500, 1000, 12000},
		"a use published before it's freed": {new(int64(3000)), 0, 100, 12000},
	} {
		known := accounts{}
		known.update(nil, map[string]reading{"a": {c.before, now}}, now)
		holders := []*Entry{{ID: "h", Request: Request{Cards: []Candidate{card}, BudgetMiB: 4000}, Held: []Holding{{UUID: "a", UsedMiB: c.used}}}}
		known.update(holders, map[string]reading{"a": {c.reading, now}}, now)
		expect(t, name, newPlan(holders, "", known, now).room(card).FreeMiB, c.free)
	}
}

// A reading is taken before the lock, so a whole test can come and go in between.
func TestAReadingDoesNotClearADrainThatIsNewer(t *testing.T) {
	w := newWorld(16000)
	w.freeDelay = time.Second
	early := w.read(w.cards)
	w.accounts.update(nil, early, w.now)
	brief := &Entry{ID: "brief", Request: Request{Cards: w.cards, BudgetMiB: 7000}, Held: []Holding{{UUID: "0"}}}
	w.accounts.update([]*Entry{brief}, nil, w.now)
	w.accounts.update(nil, early, w.now)
	expect(t, "free", w.plan().room(w.cards[0]).FreeMiB, int64(9000))
	expect(t, "another reading is asked for", w.accounts.outdated(early), true)
}

func TestTheExitOfAnotherProgramIsNotTakenForADrainBeingFreed(t *testing.T) {
	w := newWorld(16000)
	w.freeDelay, w.strangers["0"] = time.Second, 7000
	unlisted := job{lasts: time.Hour, percent: 100, publishes: -1}
	w.arrive(Request{Cards: w.cards, BudgetMiB: 4000}, job{lasts: time.Hour, allocates: time.Hour, publishes: -1})
	w.strangers["0"] = 0
	w.pass(tick, false)
	brief := w.arrive(Request{Cards: w.cards, BudgetMiB: 3000}, unlisted)
	w.pass(tick, false)
	w.end(brief)
	expect(t, "wait", w.startsAfter(w.share(12000)), w.freeDelay)
}

func (w *world) shareIn(container uint64, mib int64) *job {
	return w.ask(Request{BudgetMiB: mib, Container: Container{ID: container, LimitMiB: 8000}})
}

// This is the example at the top of container.go.
func TestAContainersTestsStayWithinItsLimit(t *testing.T) {
	w := newWorld(64000)
	a, b, c := w.shareIn(1, 5000), w.shareIn(1, 4000), w.shareIn(1, 1000)
	tooLarge, outside := w.shareIn(2, 9000), w.share(50000)
	expect(t, "running", running(a, b, c, tooLarge, outside), []bool{true, false, false, true, true})
	if text := w.plan().obstacles(b.Entry); !strings.Contains(text, "its container may use only 8000MiB") {
		t.Errorf("the wait is explained as %q", text)
	}
	w.end(a)
	w.pass(tick, false)
	expect(t, "then running", running(b, c), []bool{true, true})
}

func TestHoldersThatDoNotEndCannotFillAContainerForEver(t *testing.T) {
	w := newWorld(64000)
	a, b := w.shareIn(1, 3000), w.shareIn(1, 3000)
	w.resize(a, 5000)
	w.resize(b, 5000)
	w.pass(2*tick, false)
	expect(t, "budget", a.BudgetMiB, int64(5000))
	expect(t, "the other remains", slices.Contains(w.jobs, b), false)
	a.Idle, w.shareIn(2, 1000).Idle = true, true
	w.shareIn(1, 4000)
	expect(t, "wanted", w.plan().wanted, map[string]bool{a.ID: true})
}

func TestABudgetBecomesAWholeCardOnlyWhereThatHelps(t *testing.T) {
	for name, c := range map[string]struct {
		resident, budget, peak int64
		want                   bool
	}{
		"the budget fits":                   {300, 15000, 14000, false},
		"a display server":                  {300, 15900, 14900, true},
		"a desktop, with room for the peak": {5000, 11500, 10500, true},
		"a desktop, with none":              {5000, 12500, 11500, false},
	} {
		w := newWorld(16000)
		w.strangers["0"] = c.resident
		j := w.ask(Request{BudgetMiB: c.budget, PeakMiB: c.peak})
		w.pass(lastingTime+tick, false)
		expect(t, name, w.plan().fitsOnlyWhole(j.Entry), c.want)
	}
}
