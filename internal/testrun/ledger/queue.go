package ledger

// The queue: first come, first served, with reservations and backfill.
//
// Each request has a ticket, and a plan goes through the waiters in ticket order. A waiter that fits
// on enough cards is offered them all at once, so nobody holds one card while waiting for another. A
// waiter that does not fit reserves the cards that are nearest to having room. A later request may
// still start on a reserved card (backfill), but only if that cannot delay the waiter: either it
// takes memory that will be spare when the waiter starts, or it is expected to end before then.
//
// For example, on one card of 16 GiB, A holds 8 and has 60 s to go. These requests arrive in turn:
//
//	B, 10 GiB       waits for A, and reserves the card. When it starts, 6 will be spare.
//	C, 4 GiB        starts, within those 6. That leaves 2 spare.
//	D, 3 GiB        would fit now, but waits: if it outlasted A, it would keep B out.
//	E, 3 GiB, 5 s   starts, since it should end long before A.
//
// A waiter reserves nothing while it could not start even if every running test ended, as beside
// another program's memory or a suspended holder: that would only keep cards idle. A waiter that is
// suspended itself is passed over, and keeps its ticket.
//
// A holder that wants to grow takes a new ticket and waits like any other, for the cards that it
// has. Such holders and idle ones do not end by themselves, so waiting for them could deadlock.
// Those that stand in a waiter's way are marked as wanted, which tells them to give their leases up.
//
// A plan depends only on the ledger's files and the time, never on which cards the planning process
// can see. So all processes agree on it, and each takes its own offer.

import (
	"cmp"
	"slices"
	"time"
)

// plan decides who may start, among the entries that have the same parent.
type plan struct {
	now      time.Time
	entries  []*Entry
	accounts accounts
	rooms    map[string]*room // by UUID, made on first use
	offers   map[string]offer // by entry ID
	wanted   map[string]bool  // by entry ID

	containedMiB map[Container]int64 // taken by each container's holders, and its waiters so far
	overLimit    map[string]bool     // the IDs of those that wait for their container's limit
}

// offer is what a waiter may take now.
type offer struct {
	rooms      []*room // one for each of its budgets
	spare      []*room // other cards that would do as well, the best first
	backfilled bool
}

// newPlan needs the entries in ticket order.
func newPlan(all []*Entry, parent string, known accounts, now time.Time) *plan {
	p := &plan{now: now, rooms: map[string]*room{}, offers: map[string]offer{}, wanted: map[string]bool{}}
	p.entries = waitersAndHolders(all, parent, now)
	// Inside a test's lease the accounts do not apply: that test's memory would count as outside.
	if parent == "" {
		p.accounts = known
	}
	p.containedMiB, p.overLimit = map[Container]int64{}, map[string]bool{}
	for _, e := range p.entries {
		p.containedMiB[e.Container] += e.containedMiB()
	}
	for _, e := range p.entries {
		switch {
		case !e.queued() || e.Suspended(now) || p.wanted[e.ID]:
		case p.exceedsContainer(e):
			p.awaitContainer(e)
		case !p.offer(e):
			p.reserve(e)
		}
	}
	return p
}

// waitersAndHolders returns the entries of one parent, without the waiters that are suspended.
func waitersAndHolders(all []*Entry, parent string, now time.Time) []*Entry {
	return slices.DeleteFunc(slices.Clone(all), func(e *Entry) bool { return e.Parent != parent || e.Waiting() && e.Suspended(now) })
}

func (p *plan) room(card Candidate) *room {
	if p.rooms[card.UUID] == nil {
		p.rooms[card.UUID] = newRoom(card, p.entries, p.accounts[card.UUID].memory(), p.now)
	}
	return p.rooms[card.UUID]
}

// needsOf returns what a queued entry asks of each of its cards.
func needsOf(e *Entry) []need {
	budgets, seconds := e.budgets(), e.Seconds
	if e.Growth != nil {
		budgets, seconds = e.Growth.BudgetsMiB, e.Growth.Seconds
	}
	needs := make([]need, len(budgets))
	for i, mib := range budgets {
		needs[i] = need{entry: e, mib: mib, seconds: seconds, main: mib == slices.Max(budgets)}
	}
	return needs
}

// match finds a different card for each of an entry's needs: the best among those that suit it. It
// also returns the other cards that suit the smallest need. It returns nil if there are too few.
func (p *plan) match(e *Entry, suits func(*room, need) bool, better func(a, b *room, n need) int) (rooms, spare []*room) {
	needs := needsOf(e)
	budgets := make([]int64, len(needs))
	for i, n := range needs {
		budgets[i] = n.mib
	}
	rooms = make([]*room, len(needs))
	for _, i := range byDescendingBudget(budgets) {
		spare = spare[:0]
		for _, card := range e.Cards {
			if e.Growth != nil && card.UUID != e.Held[i].UUID {
				continue
			}
			if r := p.room(card); !slices.Contains(rooms, r) && suits(r, needs[i]) {
				spare = append(spare, r)
			}
		}
		if len(spare) == 0 {
			return nil, nil
		}
		slices.SortStableFunc(spare, func(a, b *room) int { return better(a, b, needs[i]) })
		rooms[i], spare = spare[0], spare[1:]
	}
	return rooms, spare
}

// offer reports whether the entry may start now, and if so counts it as a holder from here on.
func (p *plan) offer(e *Entry) bool {
	rooms, spare := p.match(e, func(r *room, n need) bool { return r.delaysNobody(n, p.now) && r.fits(n) }, leastBusy)
	if rooms == nil {
		return false
	}
	made := offer{rooms: rooms, spare: spare}
	for i, n := range needsOf(e) {
		made.backfilled = made.backfilled || len(rooms[i].reservations) > 0
		rooms[i].admit(n, p.now)
	}
	p.offers[e.ID] = made
	return true
}

// leastBusy spreads tests over the cards, since neighbours share compute and bandwidth. Among cards
// that are equally busy, the tightest fit keeps large gaps for those who need them.
func leastBusy(a, b *room, n need) int {
	switch {
	case n.entry.InOrder:
		return 0
	case n.whole():
		return cmp.Compare(a.OutsideMiB/contextMiB, b.OutsideMiB/contextMiB)
	}
	return cmp.Or(cmp.Compare(a.tests(), b.tests()), cmp.Compare(a.freeMiB(n), b.freeMiB(n)))
}

func (p *plan) reserve(e *Entry) {
	rooms, _ := p.match(e, func(r *room, n need) bool { return r.attainable(n, true) }, func(a, b *room, n need) int {
		return cmp.Or(cmp.Compare(len(a.reservations), len(b.reservations)), cmp.Compare(a.shortfall(n), b.shortfall(n)))
	})
	if rooms == nil {
		if e.Growth != nil { // It may fare better on other cards, and must not keep these meanwhile.
			p.wanted[e.ID] = true
		}
		return
	}
	needs := needsOf(e)
	var start time.Time
	for i, r := range rooms {
		if at := r.earliest(needs[i]); at.After(start) {
			start = at
		}
	}
	for i, r := range rooms {
		r.reservations = append(r.reservations, reservation{spareMiB: r.spareMiB(needs[i]), start: start})
		for _, holder := range r.mustLeave(needs[i]) {
			p.wanted[holder.ID] = true
		}
	}
}

// blockedByResidents reports whether other programs would leave no room even if every lease ended.
func (p *plan) blockedByResidents(e *Entry) bool {
	rooms, _ := p.match(e, func(r *room, n need) bool { return r.attainable(n, false) }, func(_, _ *room, _ need) int { return 0 })
	return rooms == nil
}

// fitsOnlyWhole reports whether other programs leave no room for a waiter's budgets, although it could
// have whole cards beside them.
func (p *plan) fitsOnlyWhole(e *Entry) bool {
	whole := *e
	whole.BudgetMiB, whole.BudgetsMiB = 0, nil
	return e.Waiting() && p.blockedByResidents(e) && !p.blockedByResidents(&whole)
}

// poller returns the waiter that polls on this one's behalf, or nil if it must poll itself. That is
// the nearest earlier waiter that reads all of its cards, and wakes it when its turn comes. A waiter
// of the first release relies on any such waiter, but cannot be relied on: it keeps no accounts.
func (p *plan) poller(e *Entry) *Entry {
	if !e.Waiting() {
		return nil
	}
	position, _ := slices.BinarySearchFunc(p.entries, e, byTicket)
	for _, other := range slices.Backward(p.entries[:position]) {
		reliable := e.Version == 0 || other.Version > 0 && (e.BudgetsOnly || !other.BudgetsOnly)
		if other.Waiting() && reliable && !slices.ContainsFunc(e.Cards, func(c Candidate) bool { return !other.MayUse(c.UUID) }) {
			return other
		}
	}
	return nil
}
