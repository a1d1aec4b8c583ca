package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/size"
)

// absentAfter is how long a waiter may show no sign of life, as when it is suspended, before the
// queue goes on without it. It keeps its ticket.
const absentAfter = 3 * idlePause

// plan decides who may start, among the entries of one parent. It is a pure function of the ledger,
// the cards' memory and the time.
//
// Waiters are taken in ticket order. One that has room on enough cards gets them all at once. One
// that has not reserves the cards nearest to having room, and later waiters may use those only in
// ways that do not delay it.
type plan struct {
	now      time.Time
	entries  []*Entry
	readings map[string]reading
	rooms    map[string]*room
	offers   map[string]offer // by entry ID, for those who may start
}

// offer lists every card that a waiter may take now, the best first. The plan assumes that it takes
// the first ones; any other choice is as safe.
type offer struct {
	rooms   []*room
	slipped bool
}

// newPlan needs the entries in ticket order.
func newPlan(all []*Entry, parent string, readings map[string]reading, now time.Time) *plan {
	p := &plan{now: now, readings: readings, rooms: map[string]*room{}, offers: map[string]offer{}}
	for _, entry := range all {
		if entry.Parent == parent && (!entry.Waiting() || now.Sub(entry.written) < absentAfter) {
			p.entries = append(p.entries, entry)
		}
	}
	for _, entry := range p.entries {
		if entry.Waiting() && !p.offer(entry) {
			p.reserve(entry)
		}
	}
	return p
}

func (p *plan) roomsFor(e *Entry, keep func(*room) bool) []*room {
	var rooms []*room
	for _, card := range e.Cards {
		r := p.rooms[card.UUID]
		if r == nil {
			r = newRoom(card, p.entries, p.readings[card.UUID])
			p.rooms[card.UUID] = r
		}
		if keep(r) {
			rooms = append(rooms, r)
		}
	}
	return rooms
}

func (p *plan) offer(e *Entry) bool {
	rooms := p.roomsFor(e, func(r *room) bool { return r.respects(e, p.now) && r.fits(e) })
	if len(rooms) < e.Count {
		return false
	}
	if !e.exclusive() {
		// The tightest fit keeps whole cards free for those who need them.
		slices.SortStableFunc(rooms, func(a, b *room) int { return cmp.Compare(a.freeMiB(), b.freeMiB()) })
	}
	made := offer{rooms: rooms}
	for _, r := range rooms[:e.Count] {
		made.slipped = made.slipped || len(r.claims) > 0
		r.admit(e, p.now)
	}
	p.offers[e.ID] = made
	return true
}

func (p *plan) reserve(e *Entry) {
	rooms := p.roomsFor(e, func(r *room) bool { return !r.hopeless(e) })
	if len(rooms) < e.Count {
		return
	}
	slices.SortStableFunc(rooms, func(a, b *room) int {
		return cmp.Or(cmp.Compare(len(a.claims), len(b.claims)), cmp.Compare(a.shortfall(e), b.shortfall(e)))
	})
	rooms = rooms[:e.Count]
	var until time.Time
	for _, r := range rooms {
		if at := r.earliest(e); at.After(until) {
			until = at
		}
	}
	for _, r := range rooms {
		r.claims = append(r.claims, claim{slackMiB: r.slack(e), until: until})
	}
}

// lookout returns the nearest earlier waiter that watches all of this one's cards, or nil. Only a
// waiter without one polls; it wakes the others when their turn comes.
func (p *plan) lookout(e *Entry) *Entry {
	for _, other := range slices.Backward(p.entries[:max(0, slices.Index(p.entries, e))]) {
		if other.Waiting() && !slices.ContainsFunc(e.Cards, func(c Card) bool { return !other.MayUse(c.UUID) }) {
			return other
		}
	}
	return nil
}

// obstacles says whom a waiter is waiting for.
func (p *plan) obstacles(e *Entry) string {
	var parts, ahead []string
	for _, r := range p.roomsFor(e, func(*room) bool { return true }) {
		var users []string
		for _, other := range p.entries {
			if other.Holding(r.UUID) != nil {
				users = append(users, fmt.Sprintf("%s (%s)", phrase.Printable(other.Name), other.Share()))
			}
		}
		if len(users) > 0 {
			parts = append(parts, fmt.Sprintf("%s is held by %s", r.Label, phrase.List(users)))
		}
		if r.foreignMiB > noiseMiB {
			parts = append(parts, fmt.Sprintf("%s has %s in use outside gpuci", r.Label, size.FormatMiB(r.foreignMiB)))
		}
	}
	for _, other := range p.entries {
		if other.Waiting() && other.Ticket < e.Ticket && slices.ContainsFunc(e.Cards, func(c Card) bool { return other.MayUse(c.UUID) }) {
			ahead = append(ahead, phrase.Printable(other.Name))
		}
	}
	if len(ahead) > 0 {
		parts = append(parts, "ahead in the queue: "+phrase.List(ahead))
	}
	return strings.Join(parts, "; ")
}
