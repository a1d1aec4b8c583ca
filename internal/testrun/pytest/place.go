package pytest

// The engine decides when a batch is due, from the budgets of the batches that run. It does not know
// that idle workers hold memory too, or that a worker's first card is fixed for its life. This file
// finds a due batch a worker on which it really fits, and starts or dismisses workers until there is one.

import (
	"context"
	"slices"
	"time"
)

// overtakingMiB is how much a batch may add to a card while an earlier one waits for room.
const overtakingMiB = 512

// demand is what a batch, or a collection, asks of a worker. Cards count in the worker's order.
type demand struct {
	mib        []int64
	whole      int  // It has this many cards to itself.
	evicts     bool // Not even idle workers may hold memory on those.
	unmeasured bool // It has no budget, so the job must hold all its cards whole.
	confirms   bool
	fresh      bool // No worker takes it that has run anything but confirmations.
	lone       bool // The driver can measure it only by the card's figure, so no other worker may live beside it.
	forStartup bool

	since time.Time                 // When it began to wait.
	order []int                     // The working cards, those that the engine planned first.
	uses  func(fixture string) bool // Nil for a collection.
}

// touches reports whether the demand may use the card at a position.
func (d *demand) touches(position int) bool {
	return d.unmeasured || position < max(d.whole, len(d.mib))
}

// budgetOf returns what a worker would hold for a demand. A test's budget counts the fixtures that
// it uses, so only the worker's other fixtures add to it.
func (c *crew) budgetOf(w *worker, d *demand) memory {
	budget := make(memory, len(c.cards))
	for position, card := range w.order[:min(len(w.order), len(d.mib))] {
		budget[card] = d.mib[position] + w.heldByFixtures(card, func(name string) bool { return !d.uses(name) })
	}
	return budget
}

// promise sets a worker's claim, which may be nil. The caller holds the lock.
func (c *crew) promise(w *worker, d *demand) {
	if w.claim = d; d == nil {
		clear(w.budget)
	} else {
		w.budget = c.budgetOf(w, d)
	}
	c.notify()
}

// take returns a busy worker that has collected, with the lease covering the demand.
func (c *crew) take(ctx context.Context, d *demand) (*worker, error) {
	for {
		var w *worker
		var reconsider *time.Timer
		c.update(func() {
			c.waiting, d.since = append(c.waiting, d), time.Now()
			reconsider = time.AfterFunc(c.startupTime+time.Millisecond, func() { c.update(func() {}) })
		})
		err := c.await(ctx, func() bool { w = c.place(d); return w != nil })
		reconsider.Stop()
		c.update(func() { c.waiting = slices.DeleteFunc(c.waiting, func(other *demand) bool { return other == d }) })
		if err != nil {
			return nil, err
		}
		ready := false
		err = c.await(ctx, func() bool {
			if ready = w.state == busy && c.lease.covers(c); ready {
				w.running, w.shared = true, w.shared || !d.confirms
			}
			return ready || w.state == retiring
		})
		if ready {
			return w, nil
		}
		c.giveBack(w, false)
		if err != nil {
			return nil, err
		}
	}
}

// place promises a worker to the demand, or else takes a step towards having one and returns nil.
func (c *crew) place(d *demand) *worker {
	switch {
	case c.lease.yielding:
		return nil
	case c.mustBeLone(d):
		return nil
	case len(c.staff()) == 0:
		// One lease covers the collection and the batch, so the job waits for it holding nothing.
		return c.hire(d.order, d.withStartup(c.startup))
	}
	c.correctResting()
	candidates := slices.DeleteFunc(slices.Clone(c.staff()), func(w *worker) bool { return w.state != idle || !c.suits(w, d) })
	slices.SortStableFunc(candidates, func(a, b *worker) int { return slices.Compare(c.rank(a, d), c.rank(b, d)) })
	for _, w := range candidates {
		if len(c.obstacles(w, d)) == 0 && c.mayOvertake(w, d) {
			w.state = busy
			c.promise(w, d)
			return w
		}
	}
	if len(candidates) == 0 {
		c.recruit(d)
	} else if c.waiting[0] == d {
		c.makeRoom(candidates[0], d)
	}
	return nil
}

// mustBeLone reports whether a demand has to wait because it, or another, needs the only worker.
func (c *crew) mustBeLone(d *demand) bool {
	first := c.waiting[0]
	if slices.ContainsFunc(c.staff(), func(w *worker) bool { return w.claim != nil && w.claim.lone }) || first.lone && first != d {
		return true
	}
	if d.lone = d.lone || (d.unmeasured || d.confirms) && c.blind(); !d.lone {
		return false
	}
	crowd := first != d
	for _, w := range c.staff() {
		if w.lone && w.state == idle && c.suits(w, d) {
			continue
		}
		if crowd = true; first == d && w.state == idle {
			c.dismiss(w)
		}
	}
	return crowd
}

func (d *demand) withStartup(startup *demand) *demand {
	both := *d
	both.unmeasured = d.unmeasured || startup.unmeasured
	both.mib = memory(d.mib).atLeast(startup.mib)
	return &both
}

// suits reports whether a worker could ever take a demand: it sees just the working cards, and those
// that it would use are large enough, or as large as the planned ones.
func (c *crew) suits(w *worker, d *demand) bool {
	if d.fresh && w.shared || len(w.order) != len(d.order) {
		return false
	}
	for position, card := range w.order {
		planned := c.cards[d.order[position]].CapacityMiB
		if position < len(d.mib) {
			planned = min(planned, d.mib[position])
		}
		if position < max(len(d.mib), d.whole) && c.cards[card].CapacityMiB < planned {
			return false
		}
	}
	return true
}

// rank orders idle workers, the best first: by the fixtures that the batch would not have to set up
// again, then by the planned card, or for an unmeasured batch the least busy one.
func (c *crew) rank(w *worker, d *demand) []int {
	ready, load := 0, 0
	for name := range w.fixtures {
		if d.uses(name) {
			ready++
		}
	}
	switch {
	case len(w.order) == 0:
	case d.unmeasured:
		for _, other := range c.staff() {
			if other.claim != nil && other.order[0] == w.order[0] {
				load++
			}
		}
	case w.order[0] != d.order[0]:
		load = 1
	}
	return []int{-ready, load}
}

// obstacles returns the cards on which other workers keep one from taking a demand.
func (c *crew) obstacles(w *worker, d *demand) (cards []int) {
	budget := c.budgetOf(w, d)
	for position, card := range w.order {
		var others int64
		clash := false
		for _, other := range c.staff() {
			if other != w {
				others += other.holds(card)
				clash = clash || d.touches(position) && other.clashes(card, position < d.whole, d.evicts)
			}
		}
		grows := budget[card] > w.resting[card] || w.state == starting && w.host[card] > 0
		full := others > 0 && grows && others+budget[card]+w.host[card]+c.workers[0].holds(card) > c.room[card]
		if clash || full {
			cards = append(cards, card)
		}
	}
	return cards
}

// clashes reports whether the worker bars a card to another, who may want it whole.
func (w *worker) clashes(card int, whole, evicts bool) bool {
	position := slices.Index(w.order, card)
	switch {
	case position < 0:
		return false
	case w.claim != nil:
		return position < w.claim.whole || whole && w.claim.touches(position)
	}
	return whole && evicts && w.holdsIdle(card) > 0
}

func (c *crew) mayOvertake(w *worker, d *demand) bool {
	first := c.waiting[0]
	if first == d {
		return true
	}
	for card, mib := range c.budgetOf(w, d) {
		if mib-w.resting[card] > overtakingMiB {
			return false
		}
	}
	return first.whole == 0
}

// makeRoom dismisses the idle workers whose memory keeps a demand from a worker.
//
// A dismissed worker may have to be started again, so waiting for a running batch to end can be the
// cheaper way. It is not if the rest of the run needs fewer workers anyway, or once the wait has lasted
// as long as a worker takes to start.
func (c *crew) makeRoom(w *worker, d *demand) {
	budget := c.budgetOf(w, d)
	for _, card := range c.obstacles(w, d) {
		var holders []*worker
		excess, idleMiB, runningMiB := budget[card]+w.host[card]-c.room[card], int64(0), int64(0)
		for _, other := range c.workers {
			if other == w || other.state == retiring {
				continue
			}
			excess += other.holds(card)
			runningMiB += other.holds(card) - other.holdsIdle(card)
			if other.state == idle && other.holdsIdle(card) > 0 && other.number != controllerNumber {
				holders, idleMiB = append(holders, other), idleMiB+other.holdsIdle(card)
			}
		}
		slices.SortFunc(holders, func(a, b *worker) int { return int(b.holdsIdle(card) - a.holdsIdle(card)) })
		for _, other := range holders {
			needed := d.evicts && slices.Index(w.order, card) < d.whole || excess > runningMiB
			cheap := len(c.staff())-c.count(retiring) > c.useful || time.Since(d.since) > c.startupTime
			if needed || cheap && excess > 0 && excess <= idleMiB {
				c.dismiss(other)
				excess, idleMiB = excess-other.holdsIdle(card), idleMiB-other.holdsIdle(card)
			}
		}
	}
}

// recruit starts a worker for a demand that no idle one suits, if need be in place of an idle one.
func (c *crew) recruit(d *demand) {
	if c.count(starting) > slices.Index(c.waiting, d) {
		return
	}
	order := c.leastCrowded(d)
	if len(c.staff()) < c.limit && len(c.obstacles(c.newcomer(order), c.startup)) == 0 {
		c.hire(order, c.startup)
		return
	}
	if at := slices.IndexFunc(c.staff(), func(w *worker) bool { return w.state == idle }); at >= 0 && c.count(retiring) == 0 {
		c.dismiss(c.staff()[at])
	}
}

// leastCrowded returns the order of the cards for a new worker that must suit a demand. It begins
// with the card that is the first of the fewest workers.
func (c *crew) leastCrowded(d *demand) []int {
	best, fewest := d.order, len(c.workers)
	for shift := range d.order {
		order, residents := slices.Concat(d.order[shift:], d.order[:shift]), 0
		for _, w := range c.staff() {
			if w.state != retiring && w.order[0] == order[0] {
				residents++
			}
		}
		if residents < fewest && c.suits(&worker{order: order}, d) {
			best, fewest = order, residents
		}
	}
	return best
}
