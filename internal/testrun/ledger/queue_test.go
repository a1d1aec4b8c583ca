package ledger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// world is a ledger without files or clocks, in which every holder uses its whole budget.
type world struct {
	cards   []Card
	entries []*Entry
	ends    map[*Entry]time.Time // when a holder really leaves
	lasts   map[*Entry]time.Duration
	tickets int64
	now     time.Time
}

func newWorld(capacities ...int64) *world {
	w := &world{ends: map[*Entry]time.Time{}, lasts: map[*Entry]time.Duration{}, now: time.Unix(1e9, 0)}
	for i, mib := range capacities {
		w.cards = append(w.cards, Card{UUID: fmt.Sprint(i), CapacityMiB: mib})
	}
	return w
}

// arrive returns nil for a request that can never fit.
func (w *world) arrive(request Request, lasts time.Duration) *Entry {
	request, err := request.normalized()
	if err != nil {
		return nil
	}
	w.tickets++
	e := &Entry{Request: request, ID: fmt.Sprint(w.tickets), Ticket: w.tickets, Since: w.now}
	w.entries, w.lasts[e] = append(w.entries, e), lasts
	return e
}

func (w *world) plan() *plan {
	for _, e := range w.entries {
		e.written = w.now
	}
	return newPlan(w.entries, "", nil, w.now)
}

// settle lets waiters take their turns one at a time, in the order that pick chooses, as separate
// processes would.
func (w *world) settle(pick func(n int) int) {
	for p := w.plan(); len(p.offers) > 0; p = w.plan() {
		offered := slices.DeleteFunc(slices.Clone(w.entries), func(e *Entry) bool { return p.offers[e.ID].rooms == nil })
		e := offered[pick(len(offered))]
		made := p.offers[e.ID]
		for _, r := range made.rooms[:e.Count] {
			e.Held = append(e.Held, Holding{UUID: r.UUID})
		}
		e.Since, e.Backfilled, w.ends[e] = w.now, made.backfilled, w.now.Add(w.lasts[e])
	}
}

func (w *world) tick() {
	w.now = w.now.Add(time.Second)
	w.entries = slices.DeleteFunc(w.entries, func(e *Entry) bool { return !e.Waiting() && !w.ends[e].After(w.now) })
}

func (w *world) check(t *rapid.T) {
	for _, card := range w.cards {
		var sum int64
		for _, e := range w.entries {
			if e.Holding(card.UUID) != nil && e.exclusive() {
				sum += card.CapacityMiB
			} else if e.Holding(card.UUID) != nil {
				sum += e.BudgetMiB
			}
		}
		if sum > card.CapacityMiB {
			t.Fatalf("card %s has given out %d of %d MiB", card.UUID, sum, card.CapacityMiB)
		}
	}
	for _, e := range w.entries {
		if !e.Waiting() && (len(e.Held) != e.Count || !e.valid()) {
			t.Fatalf("%+v holds the wrong cards", e)
		}
	}
}

func drawWorld(t *rapid.T) *world {
	return newWorld(rapid.SliceOfN(rapid.SampledFrom([]int64{8000, 16000, 40000}), 1, 4).Draw(t, "cards")...)
}

const longestTest = 10

func drawRequest(t *rapid.T, w *world, mostMiB int64) (Request, time.Duration) {
	cards := rapid.Permutation(w.cards).Draw(t, "order")
	request := Request{Cards: cards[:rapid.IntRange(1, len(cards)).Draw(t, "job's cards")]}
	request.Count = rapid.IntRange(0, len(request.Cards)).Draw(t, "count")
	if rapid.IntRange(0, 4).Draw(t, "kind") > 0 {
		request.BudgetMiB = rapid.Int64Range(1, mostMiB).Draw(t, "budget")
	}
	// The expected duration may be unknown or wrong.
	request.Seconds = float64(rapid.IntRange(0, longestTest).Draw(t, "expected"))
	return request, time.Duration(rapid.IntRange(1, longestTest).Draw(t, "lasts")) * time.Second
}

func picker(t *rapid.T) func(int) int {
	return func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "who looks first") }
}

func TestNeverOverCapacityAndEverybodyIsServed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			switch step := rapid.IntRange(0, 9).Draw(t, "step"); {
			case step < 7:
				w.arrive(drawRequest(t, w, 20000))
			case step == 7 && len(w.entries) > 0:
				dead := rapid.IntRange(0, len(w.entries)-1).Draw(t, "dead")
				w.entries = slices.Delete(w.entries, dead, dead+1)
			default:
				w.tick()
			}
			w.settle(picker(t))
			w.check(t)
		}
		for left := len(w.entries) * longestTest; len(w.entries) > 0; left-- {
			if left == 0 {
				t.Fatalf("%d requests are never served", len(w.entries))
			}
			w.tick()
			w.settle(picker(t))
			w.check(t)
		}
	})
}

func TestAStreamOfSmallTestsStarvesNobody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		stream := func() {
			w.tick()
			for range 3 {
				request, lasts := drawRequest(t, w, 3000)
				request.Count, request.BudgetMiB = 1, max(1, request.BudgetMiB)
				w.arrive(request, lasts)
			}
			w.settle(picker(t))
			w.check(t)
		}
		for range 5 {
			stream()
		}
		w.entries = slices.DeleteFunc(w.entries, (*Entry).Waiting)
		large := w.arrive(drawRequest(t, w, 40000))
		// Those who run, then those who slipped in on a wrong estimate, on each card in turn.
		for seconds := 0; large != nil && large.Waiting(); seconds++ {
			if seconds > 2*longestTest*len(w.cards) {
				t.Fatalf("%+v is still waiting after %d s", large, seconds)
			}
			stream()
		}
	})
}

func TestSlackHoldsWhicheverHolderLeavesFirst(t *testing.T) {
	for small, want := range map[int64]bool{1000: true, 1001: false} {
		w := newWorld(16000)
		for _, mib := range []int64{3000, 8000} {
			w.arrive(Request{Cards: w.cards, BudgetMiB: mib}, time.Hour)
		}
		w.settle(func(int) int { return 0 })
		w.arrive(Request{Cards: w.cards, BudgetMiB: 7000}, time.Hour) // It has 1000 to spare if 3000 leaves first.
		late := w.arrive(Request{Cards: w.cards, BudgetMiB: small}, time.Hour)
		if _, got := w.plan().offers[late.ID]; got != want {
			t.Errorf("%d MiB may slip in: %t, want %t", small, got, want)
		}
	}
}

func TestASuspendedWaiterIsPassedOver(t *testing.T) {
	w := newWorld(16000)
	asleep, next := w.arrive(Request{Cards: w.cards}, time.Hour), w.arrive(Request{Cards: w.cards}, time.Hour)
	if _, early := w.plan().offers[next.ID]; early {
		t.Error("the second waiter went first")
	}
	asleep.written = w.now.Add(-2 * firstReleaseSuspendedAfter)
	if _, offered := newPlan(w.entries, "", nil, w.now).offers[next.ID]; !offered {
		t.Error("the second waiter is held up by a suspended one")
	}
}
