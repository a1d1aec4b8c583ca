package ledger

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain makes the properties repeatable. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

const longestTest = 3 * time.Second

// trial is a world in which rapid decides what happens.
type trial struct {
	*world
	t *rapid.T
	// listed says that the driver tells processes apart, so that every job publishes its use.
	listed bool
}

func newTrial(t *rapid.T) *trial {
	x := &trial{t: t, listed: rapid.Bool().Draw(t, "listed")}
	x.world = newWorld(rapid.SliceOfN(rapid.SampledFrom([]int64{8000, 16000, 40000}), 1, 4).Draw(t, "cards")...)
	x.freeDelay = rapid.SampledFrom([]time.Duration{0, 200 * time.Millisecond, 2 * time.Second}).Draw(t, "free delay")
	x.pick = func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "who locks first") }
	x.granted = x.checkNoOvercommit
	return x
}

func (x *trial) fail(format string, args ...any) {
	x.t.Logf("the free delay is %v, and the story so far:\n%s", x.freeDelay, &x.history)
	x.t.Fatalf(format, args...)
}

func (x *trial) duration(label string, most time.Duration) time.Duration {
	return tick * time.Duration(rapid.IntRange(0, int(most/tick)).Draw(x.t, label))
}

func (x *trial) budget(mostMiB int64) int64 {
	return 100 * rapid.Int64Range(2, mostMiB/100).Draw(x.t, "budget")
}

// drawJob draws a job with its own mask. Its expected duration may be unknown or wrong.
func (x *trial) drawJob(mostMiB int64) (Request, job) {
	cards := rapid.Permutation(x.cards).Draw(x.t, "order")
	request := Request{Cards: cards[:rapid.IntRange(1, len(cards)).Draw(x.t, "mask")], Seconds: x.duration("expected", longestTest).Seconds()}
	request.Count = rapid.IntRange(1, len(request.Cards)).Draw(x.t, "count")
	j := job{
		lasts: x.duration("lasts", longestTest), allocates: x.duration("allocates", time.Second),
		percent: rapid.Int64Range(10, 100).Draw(x.t, "percent"), publishes: -1,
	}
	if x.listed {
		j.publishes = x.duration("publishes", time.Second)
	}
	switch rapid.SampledFrom([]string{"shared", "shared", "uneven", "worker", "whole"}).Draw(x.t, "kind") {
	case "uneven":
		for range request.Count {
			request.BudgetsMiB = append(request.BudgetsMiB, x.budget(mostMiB))
		}
	case "worker":
		request.BudgetMiB = x.budget(mostMiB)
		// Memory that a holder frees before any use on its card is known passes for a drain being freed.
		if x.listed {
			j.next, j.allocates, j.publishes = []int64{x.budget(mostMiB), x.budget(mostMiB)}, 0, 0
		}
	case "shared":
		request.BudgetMiB = x.budget(mostMiB)
	}
	return request, j
}

// act does one random thing to the host.
func (x *trial) act() {
	var j *job
	if len(x.jobs) > 0 {
		j = x.jobs[rapid.IntRange(0, len(x.jobs)-1).Draw(x.t, "job")]
	}
	switch action := rapid.SampledFrom([]string{"arrive", "arrive", "arrive", "pass", "pass", "kill", "stop", "stranger"}).Draw(x.t, "action"); {
	case action == "arrive":
		x.arrive(x.drawJob(14000))
	case action == "kill" && j != nil:
		x.end(j)
	case action == "stop" && j != nil:
		j.stopped, j.written = !j.stopped, x.now
		x.log("%s is stopped: %t", j.ID, j.stopped)
	case action == "stranger":
		x.moveStranger()
	default:
		x.pass(x.duration("time", time.Second), false)
	}
}

// moveStranger starts or ends another program. No ledger can see one that starts behind a lease's
// unknown use, so this one starts on an empty card, where somebody sees it.
func (x *trial) moveStranger() {
	card := rapid.SampledFrom(x.cards).Draw(x.t, "card")
	if x.strangers[card.UUID] > 0 {
		x.strangers[card.UUID] = 0
	} else if x.reservedMiB(card, anyJob) == 0 && x.unfreedMiB(card.UUID) == 0 {
		x.accounts.update(x.entries(), x.read([]Candidate{card}), x.now)
		x.strangers[card.UUID] = x.budget(card.CapacityMiB)
	}
	x.log("a stranger has %d MiB of %s", x.strangers[card.UUID], card.Label)
	x.pass(tick, false)
}

func (x *trial) actAtRandom() {
	for range rapid.IntRange(10, 60).Draw(x.t, "steps") {
		x.act()
	}
}

// checkNoOvercommit compares a grant with the truth, which the ledger does not see.
func (x *trial) checkNoOvercommit(j *job) {
	if len(j.Held) != j.Count || !j.valid() {
		x.fail("%s holds the wrong cards: %+v", j.ID, j.Entry)
	}
	for _, card := range j.heldCards() {
		reserved, unfreed, stranger := x.reservedMiB(card, anyJob), x.unfreedMiB(card.UUID), x.strangers[card.UUID]
		if j.exclusive() && (reserved > card.CapacityMiB || unfreed+stranger > card.CapacityMiB/2) ||
			!j.exclusive() && reserved+unfreed+stranger > card.CapacityMiB {
			x.fail("%s is overcommitted: %d reserved, %d unfreed and %d of a stranger; its account is %+v",
				card.Label, reserved, unfreed, stranger, x.accounts[card.UUID])
		}
	}
}

func TestNoCardIsOvercommittedAndEverybodyIsServed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := newTrial(t)
		x.actAtRandom()
		clear(x.strangers)
		for _, j := range x.jobs {
			j.stopped = false
		}
		x.log("all strangers end, and all jobs resume")
		for left := len(x.jobs); len(x.jobs) > 0; left-- {
			if left == 0 {
				x.fail("%s is never served: %s", x.jobs[0].ID, x.plan().obstacles(x.jobs[0].Entry))
			}
			x.pass(3*longestTest+drainLimit, false)
		}
	})
}

// roomFor returns the waiter's cards that truly have room for a budget, beside the strangers and the
// holders that pass a check.
func (x *trial) roomFor(j *job, mib int64, stays func(*job) bool) []Candidate {
	return slices.DeleteFunc(slices.Clone(j.Cards), func(card Candidate) bool {
		reserved, stranger := x.reservedMiB(card, stays), x.strangers[card.UUID]
		if j.exclusive() {
			return reserved > 0 || stranger > card.CapacityMiB/2
		}
		return reserved+stranger+mib > card.CapacityMiB
	})
}

// Once everything has settled, no waiter is left that has room on cards which no earlier waiter could
// use. Waiters that are suspended, or shut out by strangers or suspended holders, do not count.
func TestNoCardIsIdleBesideAWaiterThatDelaysNobody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := newTrial(t)
		x.actAtRandom()
		x.pass(2*drainLimit+lastingTime, true)
		claimed := map[string]bool{}
		for _, j := range x.jobs {
			if j.stopped || !j.queued() {
				continue
			}
			free := slices.DeleteFunc(x.roomFor(j, j.BudgetMiB, anyJob), func(card Candidate) bool {
				// With no process list, a stranger that has left stays hidden behind the holders.
				return claimed[card.UUID] || !x.listed && x.reservedMiB(card, anyJob) > 0
			})
			if j.Waiting() && len(free) >= j.Count {
				x.fail("%s waits beside %v: %s", j.ID, free, x.plan().obstacles(j.Entry))
			}
			stopped := func(other *job) bool { return other.stopped }
			if j.Growth != nil || !x.listed || len(x.roomFor(j, slices.Min(j.budgets()), stopped)) >= j.Count {
				for _, card := range j.Cards {
					claimed[card.UUID] = true
				}
			}
		}
	})
}

func TestAStreamOfSmallTestsStarvesNobody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := newTrial(t)
		stream := func() {
			for range 2 {
				request, j := x.drawJob(3000)
				request.Count, request.BudgetsMiB, request.BudgetMiB, j.next = 1, nil, max(200, request.BudgetMiB), nil
				x.arrive(request, j)
			}
			x.pass(5*tick, false)
		}
		for range 6 {
			stream()
		}
		x.jobs = slices.DeleteFunc(x.jobs, func(j *job) bool { return j.Waiting() })
		large := x.arrive(x.drawJob(40000))
		// On each card in turn: the tests that run, then those that were backfilled on a wrong estimate.
		limit := x.now.Add(time.Duration(len(x.cards)) * (2*longestTest + drainLimit))
		for large != nil && large.Waiting() {
			if stream(); x.now.After(limit) {
				x.fail("%s is still waiting", large.ID)
			}
		}
	})
}
