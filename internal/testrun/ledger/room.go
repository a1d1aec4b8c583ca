package ledger

import (
	"cmp"
	"math/big"
	"slices"
	"time"
)

// room is a card's state while a plan is made: who holds it, and which waiters have reserved it.
type room struct {
	Candidate
	Memory       // as it was before the plan made any offer
	holders      []holder
	reservations []reservation
	// sums has bit n set if the leaving of some of the holders frees n MiB. It is nil until needed.
	sums *big.Int
}

// holder is a hold on the card, or one that the plan has offered.
type holder struct {
	entry      *Entry
	mib        int64
	whole      bool
	main       bool      // no other card of its lease has a larger budget
	end        time.Time // expected; zero when unknown
	backfilled bool
	suspended  bool
}

// need is what a queued entry asks of one card.
type need struct {
	entry   *Entry
	mib     int64 // the budget, or 0 for the whole card
	seconds float64
	main    bool // no other card of the request has a larger budget
}

func (n need) whole() bool { return n.mib == 0 }

// reservation is a waiter's claim on the card. A later request does not delay that waiter if it takes
// at most spareMiB, or ends before the waiter can start.
type reservation struct {
	spareMiB int64
	start    time.Time
}

func newRoom(card Candidate, entries []*Entry, memory Memory, now time.Time) *room {
	r := &room{Candidate: card, Memory: memory}
	for _, e := range entries {
		if h := e.Holding(card.UUID); h != nil {
			r.ReservedMiB += e.reservedMiB(h)
			r.holders = append(r.holders, holder{
				entry: e, mib: e.reservedMiB(h), whole: e.exclusive(), main: e.BudgetOn(h) == e.BudgetMiB,
				end: endOf(e.Since, e.Seconds), backfilled: e.Backfilled, suspended: e.Suspended(now),
			})
		}
	}
	r.FreeMiB = max(0, card.CapacityMiB-r.ReservedMiB-r.DrainingMiB-r.OutsideMiB)
	return r
}

// endOf returns the zero time for an unknown duration.
func endOf(start time.Time, seconds float64) time.Time {
	const year = 365 * 24 * 3600
	if seconds <= 0 {
		return time.Time{}
	}
	return start.Add(time.Duration(min(seconds, year) * float64(time.Second)))
}

// tests counts the holders that work on this card, and do not just keep a context on it.
func (r *room) tests() (count int) {
	for _, h := range r.holders {
		if h.main && !h.entry.Idle {
			count++
		}
	}
	return count
}

// foreign returns the memory that belongs to no lease, as far as it is in the way of a need.
func (r *room) foreign(n need) Memory {
	if n.entry.BudgetsOnly {
		return Memory{}
	}
	return r.Memory
}

// heldMiB adds up the holders that pass a check, other than the need's own entry.
func (r *room) heldMiB(n need, check func(holder) bool) (mib int64) {
	for _, h := range r.holders {
		if h.entry != n.entry && check(h) {
			mib += max(1, h.mib) // A card of unknown capacity is held with 0.
		}
	}
	return mib
}

func anyHolder(holder) bool { return true }

// freeMiB is the largest budget that the need's entry could have now.
func (r *room) freeMiB(n need) int64 {
	m := r.foreign(n)
	return r.CapacityMiB - m.DrainingMiB - m.OutsideMiB - r.heldMiB(n, anyHolder)
}

// extraMiB is what a need adds to the entry's present hold on the card.
func (r *room) extraMiB(n need) int64 {
	mib := cmp.Or(n.mib, r.CapacityMiB)
	if h := n.entry.Holding(r.UUID); h != nil {
		mib -= n.entry.reservedMiB(h)
	}
	return max(0, mib)
}

// fits reports whether the card has room now, whoever else waits.
func (r *room) fits(n need) bool {
	if !n.whole() {
		return r.extraMiB(n) == 0 || n.mib <= r.freeMiB(n) && r.heldMiB(n, func(h holder) bool { return h.whole }) == 0
	}
	m := r.foreign(n)
	noise := noiseMiB + m.ResidentMiB/16 // A desktop's memory wanders.
	settled := m.DrainingMiB+m.OutsideMiB <= m.ResidentMiB+noise || m.DrainingMiB <= noise && 2*m.lastingMiB >= m.OutsideMiB
	return r.heldMiB(n, anyHolder) == 0 && settled && r.tolerates(n, m.OutsideMiB)
}

// DefaultResidentMiB is the default of Request.ResidentMiB: a tenth of the card, up to 2 GiB.
func DefaultResidentMiB(capacityMiB int64) int64 { return min(capacityMiB/10, 2048) }

// tolerates reports whether the card counts as whole with this much memory of other programs on it.
func (r *room) tolerates(n need, mib int64) bool {
	e := n.entry
	if mib <= max(noiseMiB, cmp.Or(e.ResidentMiB, DefaultResidentMiB(r.CapacityMiB))) {
		return true
	}
	return e.ResidentMiB == 0 && e.Version > 0 && (e.Desktop || 2*r.foreign(n).lastingMiB >= mib) &&
		cmp.Or(e.PeakMiB, r.CapacityMiB/2) <= r.CapacityMiB-mib
}

// attainable reports whether the need would fit once the holders have left. If countSuspended is
// set, those that are suspended are expected to stay.
func (r *room) attainable(n need, countSuspended bool) bool {
	staying := r.heldMiB(n, func(h holder) bool { return countSuspended && h.suspended })
	if n.whole() {
		return staying == 0 && r.tolerates(n, r.foreign(n).ResidentMiB)
	}
	return r.extraMiB(n) == 0 || n.mib <= r.CapacityMiB-r.foreign(n).ResidentMiB-staying
}

// mustLeave returns holders that will not end by themselves, and without whose leaving the need can
// never fit. Those are idle holders, and ones that wait to grow behind this entry.
func (r *room) mustLeave(n need) (entries []*Entry) {
	yields := func(h holder) bool {
		return h.entry != n.entry && !h.suspended && (h.entry.Idle || h.entry.Growth != nil && byTicket(n.entry, h.entry) < 0)
	}
	staying := r.heldMiB(n, func(h holder) bool { return h.suspended || yields(h) })
	outside := r.foreign(n).ResidentMiB
	if staying == r.heldMiB(n, anyHolder) { // Nothing else is going to change.
		outside = r.foreign(n).OutsideMiB
	}
	missing := n.mib + outside + staying - r.CapacityMiB
	for _, h := range slices.Backward(r.holders) {
		if yields(h) && (n.whole() || missing > 0 && r.extraMiB(n) > 0) {
			entries, missing = append(entries, h.entry), missing-h.mib
		}
	}
	return entries
}

// delaysNobody reports whether starting now respects every reservation.
func (r *room) delaysNobody(n need, now time.Time) bool {
	extra := r.extraMiB(n)
	return !slices.ContainsFunc(r.reservations, func(v reservation) bool { return !v.spares(n, extra) && !v.startsAfter(n, now) })
}

func (v reservation) spares(n need, extraMiB int64) bool {
	return !n.whole() && extraMiB <= max(0, v.spareMiB)
}

// startsAfter allows for a run half as long again as expected.
func (v reservation) startsAfter(n need, now time.Time) bool {
	return n.seconds > 0 && endOf(now, 1.5*n.seconds+0.1).Before(v.start)
}

func (r *room) admit(n need, now time.Time) {
	extra := r.extraMiB(n)
	r.sums, r.holders = nil, append(r.holders, holder{
		entry: n.entry, mib: extra, whole: n.whole(), main: n.main, end: endOf(now, n.seconds), backfilled: len(r.reservations) > 0,
	})
	for i, v := range r.reservations {
		if !v.startsAfter(n, now) {
			r.reservations[i].spareMiB -= extra
		}
	}
}

// shortfall is how much must leave before a need fits. It ignores backfilled holders, so that it
// only falls on a reserved card, and a waiter cannot be drawn from card to card for ever.
func (r *room) shortfall(n need) int64 {
	held := r.heldMiB(n, func(h holder) bool { return !h.backfilled })
	return max(0, cmp.Or(n.mib, r.CapacityMiB)+r.foreign(n).OutsideMiB+held-r.CapacityMiB)
}

// spareMiB is the memory that will be left over when the need starts, in whichever order the others
// leave. That is the least by which the memory of any set of them exceeds what is missing.
func (r *room) spareMiB(n need) int64 {
	if n.whole() {
		return 0
	}
	missing := n.mib - r.freeMiB(n)
	if missing <= 0 {
		return -missing
	}
	if r.sums == nil {
		r.sums = big.NewInt(1)
		for _, h := range append(slices.Clip(r.holders), holder{mib: r.OutsideMiB - r.ResidentMiB}, holder{mib: min(r.DrainingMiB, maxMiB)}) {
			r.sums.Or(r.sums, new(big.Int).Lsh(r.sums, uint(h.mib)))
		}
	}
	return int64(new(big.Int).Rsh(r.sums, uint(missing)).TrailingZeroBits())
}

// earliest is the soonest that the need can expect room, after the holders and the earlier waiters.
// A holder of unknown duration, like another program, may leave at once.
func (r *room) earliest(n need) (at time.Time) {
	free := r.CapacityMiB - r.heldMiB(n, anyHolder)
	for _, h := range slices.SortedFunc(slices.Values(r.holders), func(a, b holder) int { return a.end.Compare(b.end) }) {
		if h.entry != n.entry && (n.whole() || free < n.mib) {
			at, free = h.end, free+h.mib
		}
	}
	for _, v := range r.reservations {
		if v.start.After(at) && !v.spares(n, r.extraMiB(n)) {
			at = v.start
		}
	}
	return at
}
