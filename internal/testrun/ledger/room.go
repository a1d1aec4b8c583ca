package ledger

import (
	"cmp"
	"math/big"
	"slices"
	"time"
)

// noiseMiB is how much an idle card's memory may differ from what it was.
const noiseMiB = 16

// reading is what is known of a card apart from the ledger. A card without one is taken as holding
// only what the ledger says.
type reading struct {
	usedMiB     int64
	residentMiB int64 // memory outside the ledger that has stayed for a while
}

// room is one card while a plan is made.
type room struct {
	Card
	holders []holder
	claims  []claim

	foreignMiB  int64 // in use outside the ledger: strangers, leaks, memory not yet freed
	baseMiB     int64 // see Holding.BaseMiB
	residentMiB int64
	sums        *big.Int // bit n is set if some holders' leaving frees n MiB; nil until needed
}

type holder struct {
	mib     int64
	whole   bool
	end     time.Time // expected; zero when unknown
	slipped bool
}

// claim is a waiter's reservation. A later request respects it by taking at most slackMiB, or by
// ending before until.
type claim struct {
	slackMiB int64
	until    time.Time
}

// newRoom works out how much of a card's memory is foreign. That is exact if every holder knows its
// own use. A holder that does not may account for anything up to its budget, and within that range
// the best guess is what was there before any holder came.
func newRoom(card Card, entries []*Entry, seen reading) *room {
	r := &room{Card: card, baseMiB: seen.usedMiB}
	most, doubt := seen.usedMiB, int64(0)
	for _, entry := range entries {
		holding := entry.Holding(card.UUID)
		if holding == nil {
			continue
		}
		h := r.holderFor(entry, entry.Since)
		if holding.UsedMiB == nil {
			doubt += h.mib
		} else {
			most -= *holding.UsedMiB
			h.mib = max(h.mib, *holding.UsedMiB)
		}
		r.holders = append(r.holders, h)
		r.baseMiB = min(r.baseMiB, holding.BaseMiB)
	}
	most = max(0, most)
	r.baseMiB = min(r.baseMiB, most)
	r.foreignMiB = max(r.baseMiB, most-doubt)
	r.residentMiB = min(seen.residentMiB, most)
	return r
}

func (r *room) holderFor(entry *Entry, start time.Time) holder {
	h := holder{mib: entry.BudgetMiB, whole: entry.exclusive(), slipped: entry.Slipped}
	if h.whole {
		h.mib = r.CapacityMiB
	}
	if entry.Seconds > 0 {
		h.end = start.Add(seconds(entry.Seconds))
	}
	return h
}

func seconds(s float64) time.Duration {
	const year = 365 * 24 * 3600
	return time.Duration(min(s, year) * float64(time.Second))
}

func (r *room) freeMiB() int64 {
	free := r.CapacityMiB - r.foreignMiB
	for _, h := range r.holders {
		free -= h.mib
	}
	return free
}

// DefaultResidentMiB is the default of Request.ResidentMiB: a tenth of the card, up to 2 GiB.
func DefaultResidentMiB(capacityMiB int64) int64 { return min(capacityMiB/10, 2048) }

func (r *room) tolerated(e *Entry) int64 {
	return max(noiseMiB, cmp.Or(e.ResidentMiB, DefaultResidentMiB(r.CapacityMiB)))
}

// fits reports whether the card has room now, whoever else waits.
func (r *room) fits(e *Entry) bool {
	if e.exclusive() {
		return len(r.holders) == 0 && r.foreignMiB <= min(r.residentMiB+noiseMiB, r.tolerated(e))
	}
	return e.BudgetMiB <= r.freeMiB() && !slices.ContainsFunc(r.holders, func(h holder) bool { return h.whole })
}

// hopeless reports whether a stranger would be in the way even if every holder left. Draining the
// card for such a waiter would only stall the others.
func (r *room) hopeless(e *Entry) bool {
	if e.exclusive() {
		return r.residentMiB > r.tolerated(e)
	}
	return e.BudgetMiB > r.CapacityMiB-r.residentMiB
}

// respects reports whether starting now would delay no earlier waiter.
func (r *room) respects(e *Entry, now time.Time) bool {
	return !slices.ContainsFunc(r.claims, func(c claim) bool {
		return !c.outlasts(e, now) && (e.exclusive() || e.BudgetMiB > c.slackMiB)
	})
}

// outlasts allows for a run half as long again as expected.
func (c claim) outlasts(e *Entry, now time.Time) bool {
	return e.Seconds > 0 && now.Add(seconds(1.5*e.Seconds+0.1)).Before(c.until)
}

func (r *room) admit(e *Entry, now time.Time) {
	h := r.holderFor(e, now)
	h.slipped = len(r.claims) > 0
	r.holders, r.sums = append(r.holders, h), nil
	for i, c := range r.claims {
		if !c.outlasts(e, now) {
			r.claims[i].slackMiB -= h.mib
		}
	}
}

// shortfall is how much must leave before a request fits. It ignores those who slipped in, so that
// it only falls on a reserved card, and a waiter cannot be drawn from card to card for ever.
func (r *room) shortfall(e *Entry) int64 {
	short := r.holderFor(e, time.Time{}).mib - r.CapacityMiB + r.foreignMiB
	for _, h := range r.holders {
		if !h.slipped {
			short += max(1, h.mib)
		}
	}
	return max(0, short)
}

// slack is the memory that will be spare when the request starts, in whichever order the holders leave.
func (r *room) slack(e *Entry) int64 {
	if e.exclusive() {
		return 0
	}
	missing := e.BudgetMiB - r.freeMiB()
	if missing <= 0 {
		return -missing
	}
	if r.sums == nil {
		r.sums = big.NewInt(1)
		for _, h := range append(slices.Clip(r.holders), holder{mib: max(0, r.foreignMiB-r.residentMiB)}) {
			r.sums.Or(r.sums, new(big.Int).Lsh(r.sums, uint(h.mib)))
		}
	}
	return int64(new(big.Int).Rsh(r.sums, uint(missing)).TrailingZeroBits())
}

// earliest is the soonest that the request can expect room. A holder of unknown duration, like a
// stranger, may leave at once.
func (r *room) earliest(e *Entry) time.Time {
	var at time.Time
	free := r.freeMiB() + r.foreignMiB
	for _, h := range slices.SortedFunc(slices.Values(r.holders), func(a, b holder) int { return a.end.Compare(b.end) }) {
		if !e.exclusive() && free >= e.BudgetMiB {
			break
		}
		at, free = h.end, free+h.mib
	}
	return at
}
