package pytest

// Importing tests may open a context, or fill most of a card, so collection is measured and leased
// like a test. The first time, the job holds its cards whole and all its workers collect together.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// collectionName is what the cache calls collection. No node ID begins with a bracket.
const collectionName = "(pytest collection)"

// leastStartupMiB is leased for a collection that has never used a card, since it may begin to.
const leastStartupMiB = 256

// startupDemand is what a process needs to import and collect.
func startupDemand(known runner.Known, cards int) *demand {
	d := &demand{forStartup: true, unmeasured: !known.Measured && cards > 0, uses: func(string) bool { return true }}
	for card := range cards {
		d.order = append(d.order, card)
	}
	if rule := known.Rule; known.Measured && cards > 0 {
		d.mib = []int64{leastStartupMiB}
		if rule.Group != rules.CPU {
			d.mib = budgetsOf(rule, cards)
		}
	}
	return d
}

// budgetsOf returns a rule's memory on each card that it uses. For an exclusive rule that is its
// peak with headroom, or 0 if that is unknown.
func budgetsOf(rule rules.Rule, cards int) (mib []int64) {
	if rule.GPUs != rules.AllGPUs {
		cards = min(cards, rule.GPUs)
	}
	for position := range cards {
		switch {
		case rule.Group == rules.Shared:
			mib = append(mib, rule.BudgetOn(position))
		case rule.PeakMiB > 0:
			mib = append(mib, rulegen.DefaultPolicy().Budget(rule.PeakMiB))
		default:
			mib = append(mib, 0)
		}
	}
	return mib
}

// admitController returns, with the variables for it, once pytest's own process may use the cards.
func (c *crew) admitController(ctx context.Context, d *demand, pid int) (env map[string]string, err error) {
	controller := c.workers[0]
	c.update(func() { c.promise(controller, d) })
	err = c.await(ctx, func() bool {
		env = c.variablesFor(controller.order)
		return c.lease.covers(c)
	})
	if err == nil && controller.gauge == nil {
		c.attach(controller, pid)
	}
	return env, err
}

// settleController notes what pytest's own process keeps from its conftest.py files. If that is nothing,
// it is watched no longer, so that a lone worker can be measured by the card's own figure.
func (c *crew) settleController() {
	controller := c.workers[0]
	c.noteCollected(controller)
	if controller.gauge != nil && !controller.resting.any() {
		controller.gauge.Detach()
	}
}

// collect starts up to a number of workers, and returns the first whose collection can be trusted.
//
// If the workers together may have filled a card, a module may have failed or skipped itself for want
// of memory. They are then all replaced by as many as fit. The same follows when they all die.
func (c *crew) collect(ctx context.Context, count int) (*worker, error) {
	for {
		var hired []*worker
		var promised *demand
		err := c.await(ctx, func() bool {
			promised = c.startup
			for len(hired) < count && !c.lease.yielding && (len(hired) == 0 || c.hasRoomToStart()) {
				hired = append(hired, c.hire(c.leastCrowded(c.startup), c.startup))
			}
			return len(hired) > 0
		})
		var first *worker
		var death string
		err = errors.Join(err, c.await(ctx, func() bool {
			for _, w := range hired {
				if w.state == idle {
					// It must outlive a yield of the lease until it has described its tests.
					first, w.state, w.running = w, busy, true
					return true
				}
				death = max(death, w.death)
			}
			return len(c.staff()) == 0
		}))
		switch {
		case err != nil:
			return nil, err
		case first != nil && (len(hired) == 1 || !c.relearnStartup(first, promised)):
			return first, nil
		case first == nil && death != "" && len(hired) == 1:
			return nil, fmt.Errorf("the tests cannot be collected: %s", death)
		case first == nil && death != "":
			count = 1
		}
		c.update(c.dismissStaff)
		c.ending.Wait()
	}
}

// hasRoomToStart reports whether one more worker could collect beside the others.
func (c *crew) hasRoomToStart() bool {
	return len(c.obstacles(c.newcomer(c.leastCrowded(c.startup)), c.startup)) == 0
}

// raiseStartup reserves what one process took to collect for each worker that is still collecting, and
// for all later ones. Otherwise a batch could take the room that their imports are about to need. The
// caller holds the lock.
func (c *crew) raiseStartup(measured record.Record) {
	seen := &demand{}
	for position, card := range measured.Cards {
		if card.PeakMiB != nil && *card.PeakMiB > 0 {
			seen.mib = append(append(seen.mib, make([]int64, position-len(seen.mib))...), *card.PeakMiB)
		}
	}
	c.startup = c.startup.withStartup(seen)
	for _, w := range c.staff() {
		if w.state == starting {
			c.promise(w, w.claim.withStartup(seen))
		}
	}
}

// relearnStartup reports whether the workers that collect together have outgrown what they were promised,
// and may have been short of memory. Later workers are then promised what these have been seen to use.
func (c *crew) relearnStartup(first *worker, promised *demand) (crowded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.cards) == 0 {
		return false
	}
	seen := make([]int64, len(first.order))
	for _, w := range c.staff() {
		if w.gauge != nil && w.state != retiring {
			for position, mib := range w.gauge.Current() {
				seen[position] = max(seen[position], mib)
			}
		}
	}
	for position, card := range c.collection.Cards {
		if card.PeakMiB != nil {
			seen[position] = max(seen[position], *card.PeakMiB)
		}
	}
	total := slices.Clone(c.workers[0].resting)
	for _, w := range c.staff() {
		for position, card := range w.order {
			total[card] += seen[position]
			crowded = crowded || !promised.allows(position, seen[position]) && total[card] > c.room[card]
		}
	}
	if crowded {
		startup := *c.startup
		startup.mib, startup.unmeasured = seen, false
		c.startup = startup.withStartup(&demand{mib: c.startup.mib})
	}
	return crowded
}

func (d *demand) allows(position int, mib int64) bool {
	return mib == 0 || position < len(d.mib) && mib <= d.mib[position]
}

// noteCollection keeps the measurement with the highest peak. The caller holds the lock.
func (c *crew) noteCollection(measured record.Record) {
	peak, known := measured.PeakMiB()
	if c.collection != nil {
		if most, trusted := c.collection.PeakMiB(); trusted && (!known || most >= peak) {
			return
		}
	}
	measured.Passed, measured.Group = true, record.Exclusive
	c.collection = &measured
}
