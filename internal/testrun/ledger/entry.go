package ledger

import (
	"cmp"
	"slices"
	"time"
)

const (
	// entryVersion is what this release writes. The first release wrote none.
	entryVersion = 2
	// heartbeat is how often an owner touches its file.
	heartbeat = time.Second
	// suspendedAfter is how long an owner may miss its heartbeat before the queue goes on without it.
	suspendedAfter = 3 * heartbeat
	// A waiter of the first release touches its file only once a minute.
	firstReleaseSuspendedAfter = 3 * time.Minute
)

// Entry is a request in the ledger. Releases of gpuci share ledgers, so fields may only be added,
// and a release that ignores a field must err on the side of waiting.
type Entry struct {
	Request
	ID      string    `json:"-"`
	Version int       `json:"version,omitempty"`
	Ticket  int64     `json:"ticket"`           // its place in the queue
	Parent  string    `json:"parent,omitempty"` // the lease that it divides, if it is nested
	PID     int       `json:"pid"`              // for people only: it may be of another namespace
	UID     int       `json:"uid"`
	Since   time.Time `json:"since"` // when it began to wait, or to hold
	Held    []Holding `json:"held,omitempty"`
	// Backfilled marks a holder that went ahead of a waiter because it would not delay it.
	Backfilled bool `json:"slipped,omitempty"`
	// BudgetsOnly marks an owner that cannot read the cards' memory, and does not wait for it.
	BudgetsOnly bool `json:"budgets_only,omitempty"`
	// Idle marks a holder that runs nothing, and gives its lease up when that is wanted.
	Idle bool `json:"idle,omitempty"`
	// Growth is the size that a holder is waiting for, with one budget for each held card.
	Growth *Size `json:"growth,omitempty"`

	written time.Time // the owner's last heartbeat
}

// Holding is an entry's hold on one card.
type Holding struct {
	UUID string `json:"uuid"`
	// BudgetMiB is set where the lease's cards have different budgets.
	BudgetMiB int64 `json:"budget_mib,omitempty"`
	// UsedMiB is the holder's latest use; absent until the driver has told it apart from others'.
	UsedMiB *int64    `json:"used_mib,omitempty"`
	UsedAt  time.Time `json:"used_at,omitzero"` // when UsedMiB last rose
	// BaseMiB is the memory of other programs at the grant. Only the first release reads it.
	BaseMiB int64 `json:"base_mib,omitempty"`
}

// Holding returns the entry's hold on a card, or nil.
func (e *Entry) Holding(uuid string) *Holding {
	if i := slices.IndexFunc(e.Held, func(h Holding) bool { return h.UUID == uuid }); i >= 0 {
		return &e.Held[i]
	}
	return nil
}

// Waiting reports whether the entry holds nothing yet.
func (e *Entry) Waiting() bool { return len(e.Held) == 0 }

// Suspended reports whether the owner has stopped its heartbeat, as after Ctrl-Z or docker pause.
func (e *Entry) Suspended(now time.Time) bool {
	if e.Version == 0 && e.Waiting() {
		return now.Sub(e.written) > firstReleaseSuspendedAfter
	}
	return now.Sub(e.written) > suspendedAfter
}

// BudgetOn returns the entry's budget on a card that it holds, or 0 for a whole card.
func (e *Entry) BudgetOn(h *Holding) int64 { return cmp.Or(h.BudgetMiB, e.BudgetMiB) }

// reservedMiB is what a hold takes of its card: its budget, or its use where that is more.
func (e *Entry) reservedMiB(h *Holding) int64 {
	mib := cmp.Or(e.BudgetOn(h), e.card(h.UUID).CapacityMiB)
	if h.UsedMiB != nil {
		mib = max(mib, *h.UsedMiB)
	}
	return mib
}

func (e *Entry) heldCards() []Candidate {
	return slices.DeleteFunc(slices.Clone(e.Cards), func(c Candidate) bool { return e.Holding(c.UUID) == nil })
}

// queued reports whether the entry waits for cards or for more of them.
func (e *Entry) queued() bool { return e.Waiting() || e.Growth != nil }

// resize gives the held cards their budgets, and restarts the expected duration.
func (e *Entry) resize(to Size, now time.Time) {
	e.setBudgets(to.BudgetsMiB)
	for i := range e.Held {
		e.Held[i].BudgetMiB = 0
		if e.BudgetsMiB != nil {
			e.Held[i].BudgetMiB = e.BudgetsMiB[i]
		}
	}
	e.Seconds, e.Idle, e.Since, e.Growth = to.Seconds, to.Idle, now, nil
}

func plausible(mibs ...int64) bool {
	return !slices.ContainsFunc(mibs, func(mib int64) bool { return mib < 0 || mib > maxMiB })
}

// valid reports whether an entry read from a file can be planned with.
func (e *Entry) valid() bool {
	if e.Growth != nil && (len(e.Growth.BudgetsMiB) != len(e.Held) || e.Waiting() || !plausible(e.Growth.BudgetsMiB...)) {
		return false
	}
	return e.Ticket > 0 && e.Count > 0 && e.Count <= len(e.Cards) &&
		len(e.budgets()) == e.Count && plausible(e.BudgetMiB) && e.Container.LimitMiB >= 0 && plausible(e.BudgetsMiB...) &&
		!slices.ContainsFunc(e.Cards, func(c Candidate) bool { return !plausible(c.CapacityMiB) }) &&
		!slices.ContainsFunc(e.Held, func(h Holding) bool {
			return !e.MayUse(h.UUID) || !plausible(h.BudgetMiB) || h.UsedMiB != nil && !plausible(*h.UsedMiB)
		})
}

func byTicket(a, b *Entry) int {
	return cmp.Or(cmp.Compare(a.Ticket, b.Ticket), cmp.Compare(a.ID, b.ID))
}
