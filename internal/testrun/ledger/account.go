package ledger

// The memory account of a card.
//
// The driver gives one figure for a card: the memory in use. The account divides it into
//
//   - used: what the holders use. It lies within what they have reserved, so it costs nothing more;
//   - draining: what leases that have ended may not have freed yet. Drivers free memory late;
//   - outside: what other programs use. The part that has stayed for a while is resident.
//
// A card's free memory is its capacity less reserved, draining and outside.
//
// When every holder has published its use, the rest of the reading is draining or outside. A holder
// that has not, because it has just started or the driver cannot tell, may account for anything up to
// its budget. So the account remembers what it knew before, and keeps that until a reading disproves
// it. It also remembers the holders, and one that is gone, however it ended, leaves a drain.
//
// For example, on a card of 16 GiB, A has reserved 8 and published nothing, and B has reserved 7 and
// uses 6. B ends, which leaves a drain of 7. The next reading is 6, so the drain is at most 6. Those
// 6 could be A's, but nothing proves it, so only 16 - 8 - 6 = 2 are free. The drain ends when a
// reading is 0, or A publishes a use of 6, or the reading falls by about that much, or in the end
// after drainLimit.
//
// The accounts are stored in the ledger's folder, so jobs that see different cards know the same.

import (
	"maps"
	"slices"
	"time"
)

const (
	// noiseMiB is how much an idle card's memory may differ from what it was.
	noiseMiB = 16
	// contextMiB is less than any process takes of a card that it uses.
	contextMiB = 64
	// drainLimit is how long after the end of a lease its memory counts as draining. Memory that is
	// seen to stay for longer counts as outside.
	drainLimit = 5 * time.Second
	// freeWindow is how long before the end of a lease a fall in memory can be its test's exit.
	freeWindow = 400 * time.Millisecond
	// settleTime tells a resident, such as a display server, from a program that is passing through.
	settleTime = 2 * time.Second
	// lastingTime is how long a large resident must stay before a whole card is given beside it.
	lastingTime = 20 * time.Second
	// recheckAfter is how long a resident is assumed to stay while tests hide it.
	recheckAfter = time.Minute
	// forgetAfter is how long the account of an unused card is kept.
	forgetAfter = 24 * time.Hour
	// mostDrains bounds an account that nobody takes readings for.
	mostDrains = 64
)

// Memory says what a card's memory is taken by.
type Memory struct {
	UsedMiB     int64 // the driver's figure, for everybody together
	ReservedMiB int64 // by the holders
	DrainingMiB int64 // at most this much is left of leases that have ended
	OutsideMiB  int64 // in use by other programs
	ResidentMiB int64 // the part of OutsideMiB that has stayed for a while
	FreeMiB     int64 // the largest budget that fits

	lastingMiB int64 // the part of OutsideMiB that has stayed for lastingTime
}

// reading is the driver's figure for a card at some moment after a time.
type reading struct {
	usedMiB int64
	at      time.Time
}

type account struct {
	Holders map[string]int64 `json:"holders,omitempty"` // what each has reserved, by ID
	// Unattributed is set while no holder has published its use.
	Unattributed bool    `json:"unattributed,omitempty"`
	Drains       []drain `json:"drains,omitempty"` // the oldest first

	// The last reading, and what followed from it.
	ReadAt       time.Time `json:"read_at,omitzero"`
	UsedMiB      int64     `json:"used_mib,omitempty"`
	UnclaimedMiB int64     `json:"unclaimed_mib,omitempty"` // the reading less the published uses
	OutsideMiB   int64     `json:"outside_mib,omitempty"`   // the best estimate
	ProvenMiB    int64     `json:"proven_mib,omitempty"`    // what no lease or drain could explain
	Levels       []level   `json:"levels,omitempty"`        // the oldest and lowest first
	EmptyAt      time.Time `json:"empty_at,omitzero"`       // the last reading with no holder

	// Last is the last reading by anybody, and Fall the recent falls that no drain explained.
	Last level `json:"last,omitzero"`
	Fall level `json:"fall,omitzero"`
}

// drain is the memory that an ended lease may still occupy.
type drain struct {
	MiB   int64     `json:"mib"`
	Since time.Time `json:"since"`
	// Merged is set if it stands for older leases too.
	Merged bool `json:"merged,omitempty"`
}

// level is an amount of memory and a time. In account.Levels it says that other programs have used
// at least this much ever since.
type level struct {
	MiB int64     `json:"mib"`
	At  time.Time `json:"at"`
}

// accounts holds the cards' accounts by UUID.
type accounts map[string]*account

// tenant is a holder whose memory is on the card itself.
type tenant struct {
	*Holding
	id          string
	reservedMiB int64
}

// update takes note of the holders that have come and gone, and then of the readings.
func (all accounts) update(entries []*Entry, readings map[string]reading, now time.Time) {
	tenants := tenantsByCard(entries)
	for _, uuid := range slices.Concat(slices.Collect(maps.Keys(tenants)), slices.Collect(maps.Keys(readings))) {
		if all[uuid] == nil {
			all[uuid] = new(account)
		}
	}
	for uuid, a := range all {
		a.noteTenants(tenants[uuid], now)
		if r, ok := readings[uuid]; ok {
			a.noteFall(r)
			a.noteReading(r, tenants[uuid])
		}
		if len(a.Holders) == 0 && len(a.Drains) == 0 && now.Sub(a.ReadAt) > forgetAfter {
			delete(all, uuid)
		}
	}
}

// tenantsByCard leaves out nested leases, since the enclosing test's use includes theirs. If one
// outlives that test, nothing reserves its memory any more, so that must count as another program's.
func tenantsByCard(entries []*Entry) map[string][]tenant {
	tenants := map[string][]tenant{}
	for _, e := range entries {
		if e.Parent != "" {
			continue
		}
		for i := range e.Held {
			if h := &e.Held[i]; e.card(h.UUID).CapacityMiB > 0 {
				tenants[h.UUID] = append(tenants[h.UUID], tenant{h, e.ID, e.reservedMiB(h)})
			}
		}
	}
	return tenants
}

// outdated reports whether a lease was found ended after its card was read. Another reading would
// show how much it has left.
func (all accounts) outdated(readings map[string]reading) bool {
	for uuid := range readings {
		if a := all[uuid]; a != nil && len(a.Drains) > 0 && a.unread(a.Drains[len(a.Drains)-1]) {
			return true
		}
	}
	return false
}

// unread reports whether the last reading may have been taken before the drain's memory was allocated.
func (a *account) unread(d drain) bool { return d.Since.After(a.ReadAt) }

func (a *account) noteTenants(tenants []tenant, now time.Time) {
	gone := a.Holders
	a.Holders, a.Unattributed = make(map[string]int64, len(tenants)), true
	for _, t := range tenants {
		a.Holders[t.id], a.Unattributed = t.reservedMiB, a.Unattributed && t.UsedMiB == nil
		delete(gone, t.id)
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) {
		a.Drains = append(a.Drains, drain{MiB: gone[id], Since: now})
		if a.Unattributed && now.Sub(a.Fall.At) < freeWindow {
			a.Fall.MiB = a.free(a.Fall.MiB)
		}
	}
	for len(a.Drains) > mostDrains {
		a.Drains[1].MiB, a.Drains[1].Merged = min(a.Drains[0].MiB+a.Drains[1].MiB, maxMiB), true
		a.Drains = a.Drains[1:]
	}
}

// noteFall is for drivers that cannot tell processes apart. There a drain can hide in the holders'
// use for ever, so a fall in the card's memory is taken as the oldest drain being freed.
func (a *account) noteFall(r reading) {
	if r.at.Before(a.Last.At) {
		return
	}
	fall := a.Last.MiB - max(r.usedMiB, a.OutsideMiB) // Below that, another program has freed memory.
	if a.Last = (level{r.usedMiB, r.at}); fall < contextMiB || !a.Unattributed {
		return
	}
	if fall = a.free(fall); r.at.Sub(a.Fall.At) < freeWindow {
		fall += a.Fall.MiB
	}
	if len(a.Holders) > 0 { // One of them may be about to end.
		a.Fall = level{fall, r.at}
	}
}

// free subtracts a fall in memory from the drains, and returns the rest. A drain is a budget, and so
// larger than the memory that it stands for: a fall of half of the oldest one ends it.
func (a *account) free(mib int64) int64 {
	if len(a.Drains) > 0 && !a.Drains[0].Merged && 2*mib >= a.Drains[0].MiB {
		mib = max(mib, a.Drains[0].MiB)
	}
	for len(a.Drains) > 0 && mib > 0 {
		freed := min(mib, a.Drains[0].MiB)
		if mib, a.Drains[0].MiB = mib-freed, a.Drains[0].MiB-freed; a.Drains[0].MiB == 0 {
			a.Drains = a.Drains[1:]
		}
	}
	return mib
}

func (a *account) noteReading(r reading, tenants []tenant) {
	if r.at.Before(a.ReadAt) {
		return
	}
	a.ReadAt, a.UsedMiB = r.at, r.usedMiB
	unclaimed, unpublished, proven := r.usedMiB, int64(0), r.usedMiB
	for _, t := range tenants {
		proven -= t.reservedMiB
		if t.UsedMiB == nil || t.UsedAt.After(r.at) { // The reading may not include a newer figure.
			unpublished += t.reservedMiB
		} else {
			unclaimed -= *t.UsedMiB
		}
	}
	a.UnclaimedMiB = max(0, unclaimed)
	if len(tenants) == 0 {
		a.EmptyAt = r.at
	}
	a.lowerLevels(r.usedMiB)
	resident := a.levelAt(r.at)
	draining := a.trimDrains(max(0, a.UnclaimedMiB-resident))
	a.OutsideMiB = min(a.UnclaimedMiB, max(a.OutsideMiB, resident, unclaimed-unpublished-draining))
	a.ProvenMiB = max(0, proven-draining)
	a.raiseLevels()
}

// trimDrains ends the drains that are over, and cuts the others down to what the reading leaves for
// them. It returns the most of the reading that may be draining.
func (a *account) trimDrains(mostMiB int64) (draining int64) {
	a.Drains = slices.DeleteFunc(a.Drains, func(d drain) bool { return a.ReadAt.Sub(d.Since) > drainLimit })
	left := mostMiB
	for i := len(a.Drains) - 1; i >= 0; i-- { // The oldest are freed first.
		d := &a.Drains[i]
		if !a.unread(*d) {
			d.MiB = min(d.MiB, left)
			left -= d.MiB
			d.Merged = d.Merged || left == 0 && i > 0
		}
		draining += d.MiB
	}
	a.Drains = slices.DeleteFunc(a.Drains, func(d drain) bool { return d.MiB == 0 })
	return min(draining, mostMiB)
}

// levelAt returns the memory that other programs have used without a break since a time.
func (a *account) levelAt(since time.Time) (mib int64) {
	for _, l := range a.Levels {
		if !l.At.After(since) {
			mib = l.MiB
		}
	}
	return mib
}

func (a *account) lowerLevels(mib int64) {
	if i := slices.IndexFunc(a.Levels, func(l level) bool { return l.MiB >= mib }); i >= 0 {
		a.Levels[i].MiB, a.Levels = mib, a.Levels[:i+1]
	}
	a.Levels = slices.DeleteFunc(a.Levels, func(l level) bool { return l.MiB <= noiseMiB })
}

// raiseLevels adds at most one level a second, and drops those that an old enough one covers.
func (a *account) raiseLevels() {
	top := a.levelAt(a.ReadAt)
	if a.ProvenMiB > top+noiseMiB && top == a.levelAt(a.ReadAt.Add(-time.Second)) {
		a.Levels = append(a.Levels, level{a.ProvenMiB, a.ReadAt})
	}
	for len(a.Levels) > 1 && a.ReadAt.Sub(a.Levels[1].At) > lastingTime {
		a.Levels = a.Levels[1:]
	}
}

// memory fills in all but what the holders decide. A card with no account holds only their memory.
func (a *account) memory() (m Memory) {
	if a == nil {
		return m
	}
	var read int64
	for _, d := range a.Drains {
		if m.DrainingMiB += d.MiB; !a.unread(d) {
			read += d.MiB
		}
	}
	m.UsedMiB, m.OutsideMiB = a.UsedMiB, max(0, min(a.OutsideMiB, a.UnclaimedMiB-read))
	known := m.OutsideMiB
	if a.ReadAt.Sub(a.EmptyAt) > recheckAfter { // The resident may have left, unseen behind the tests.
		known = min(known, a.ProvenMiB)
	}
	m.ResidentMiB = min(known, a.levelAt(a.ReadAt.Add(-settleTime)))
	m.lastingMiB = min(known, a.levelAt(a.ReadAt.Add(-lastingTime)))
	return m
}

// valid reports whether an account read from the file can be used. One from the future, as after
// the clock was set back, would ignore every reading.
func (a *account) valid(now time.Time) bool {
	return a != nil && !a.ReadAt.After(now) && !a.Last.At.After(now) &&
		plausible(a.UsedMiB, a.UnclaimedMiB, a.OutsideMiB, a.ProvenMiB) && plausible(slices.Collect(maps.Values(a.Holders))...) &&
		!slices.ContainsFunc(a.Drains, func(d drain) bool { return !plausible(d.MiB) || d.Since.After(now) }) &&
		!slices.ContainsFunc(a.Levels, func(l level) bool { return !plausible(l.MiB) })
}
