package pytest

// The crew has one lease, the sum of what its workers hold or have been promised. So its own idle
// workers never stand in the way of its own exclusive test.
//
// A lease that grows keeps what it has while it waits, and two such leases could wait for each other.
// The ledger sees that coming and refuses the growth. The crew then yields: it lets the running
// batches end, dismisses every worker, gives the lease back, and asks again with nothing in hand.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// shrinkDelay keeps a lease from shrinking in the moment between two batches.
const shrinkDelay = 50 * time.Millisecond

// extent is the size of a lease.
type extent struct {
	whole bool
	mib   memory
}

func (e extent) covers(other extent) bool {
	if e.whole || other.whole {
		return e.whole
	}
	for card, mib := range other.mib {
		if mib > 0 && (e.mib == nil || e.mib[card] < mib) {
			return false
		}
	}
	return true
}

type leaseState struct {
	hold *execute.Hold // Nil while the job holds nothing.
	held extent
	// keepWhole is set while unmeasured work is still to come. Giving the cards up between its batches
	// would make two new jobs dismiss each other's workers in turn.
	keepWhole bool
	yielding  bool
}

// covers reports whether every promise can be kept now.
func (l *leaseState) covers(c *crew) bool {
	return len(c.cards) == 0 || !l.yielding && l.held.covers(c.wanted())
}

// wanted is the lease that the crew needs. A budget of at least 1 MiB keeps it on every card, so that
// a test which unexpectedly uses one is measured.
func (c *crew) wanted() extent {
	want := extent{whole: c.lease.keepWhole, mib: make(memory, len(c.cards))}
	needed := want.whole
	for _, w := range c.workers {
		needed = needed || w.number != controllerNumber || w.claim != nil
		want.whole = want.whole || w.claim != nil && (w.claim.unmeasured || w.claim.whole > 0)
		for card := range want.mib {
			want.mib[card] += w.holds(card)
		}
	}
	if !needed && c.lease.hold == nil {
		return extent{}
	}
	for card, mib := range want.mib {
		want.mib[card], want.whole = max(mib, 1), want.whole || mib > c.room[card] || !c.host.Shareable(c.cards[card])
	}
	return want
}

// keepLease resizes the lease until ctx ends, and then releases it.
func (c *crew) keepLease(ctx context.Context) {
	defer c.release()
	for len(c.cards) > 0 {
		var want, held extent
		differs := func() bool {
			want, held = c.wanted(), c.lease.held
			return !held.covers(want) || !want.covers(held)
		}
		if c.await(ctx, differs) != nil {
			break
		}
		if held.covers(want) {
			lull, cancel := context.WithTimeout(ctx, shrinkDelay)
			_ = c.await(lull, func() bool { return !held.covers(c.wanted()) })
			cancel()
		}
		switch err := c.resize(ctx); {
		case errors.Is(err, ledger.ErrWanted), err != nil && c.holdsFailedCard():
			c.yield(ctx)
		case err != nil && !errors.Is(err, context.Canceled):
			c.fail(err)
		}
	}
	<-ctx.Done()
}

// resize asks for what is wanted now. It gives up, with context.Canceled, when less is enough.
func (c *crew) resize(ctx context.Context) (err error) {
	c.mu.Lock()
	want, hold := c.wanted(), c.lease.hold
	if c.lease.held.covers(want) {
		c.lease.held = want // No promise may rely on what is being given up.
	}
	c.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = c.await(ctx, func() bool { return !c.wanted().covers(want) && !c.lease.held.covers(want) })
		cancel()
	}()
	if hold != nil {
		err = hold.Resize(ctx, ledger.Size{BudgetsMiB: c.budgetsOn(hold.Cards(), want)})
	} else {
		hold, err = c.acquire(ctx, want)
	}
	if err == nil {
		c.update(func() { c.lease.hold, c.lease.held = hold, want })
	}
	return err
}

// budgetsOn returns a lease's budget on each of some cards, or nil for whole cards.
func (c *crew) budgetsOn(cards []*gpu.Device, want extent) (budgets []int64) {
	if want.whole {
		return nil
	}
	for _, card := range cards {
		budgets = append(budgets, want.mib[slices.Index(c.cards, card)])
	}
	return budgets
}

// holdsFailedCard reports whether the lease should be taken anew, on the cards that still work.
func (c *crew) holdsFailedCard() bool {
	working, _ := c.host.UsableCards()
	return c.lease.hold != nil && len(working) < len(c.lease.hold.Cards())
}

func (c *crew) acquire(ctx context.Context, want extent) (*execute.Hold, error) {
	cards, err := c.host.UsableCards()
	if err != nil {
		return nil, err
	}
	budgets := c.budgetsOn(cards, want)
	request := execute.Test{Name: "pytest", Cards: cards, Notify: func(event execute.Event) {
		c.link.send(command{Op: "note", Text: event.Message})
	}}
	if budgets != nil {
		request.Need = execute.Need{Group: rules.Shared, GPUs: len(budgets), MemoryMiB: slices.Max(budgets), CardsMiB: budgets}
	}
	return c.host.Hold(ctx, request)
}

func (c *crew) yield(ctx context.Context) {
	c.update(func() { c.lease.yielding = true })
	_ = c.await(ctx, func() bool {
		for _, w := range c.staff() {
			if !w.running {
				c.dismiss(w)
			}
		}
		return len(c.staff()) == 0
	})
	c.release()
}

func (c *crew) release() {
	var hold *execute.Hold
	c.update(func() {
		hold, c.lease = c.lease.hold, leaseState{keepWhole: c.lease.keepWhole}
		// The controller cannot be ended. What it holds now counts as a stranger's.
		clear(c.workers[0].resting)
	})
	if hold != nil {
		hold.Release()
	}
}
