package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/phrase"
)

// Size is what a lease takes of the cards that it holds.
type Size struct {
	// BudgetsMiB has one budget for each card, or one for all. Nil means whole cards.
	BudgetsMiB []int64 `json:"budgets_mib"`
	Seconds    float64 `json:"seconds,omitempty"` // expected duration from now; 0 when unknown
	// Idle says that the holder runs nothing, and releases the lease once Wanted is closed.
	Idle bool `json:"idle,omitempty"`
}

// Resize changes the budgets of a lease on the same cards, as for a worker that runs one test after
// another. Shrinking never waits; the memory must have been freed already. Growing waits in the
// queue. It fails with ErrWanted where that wait could deadlock or be endless, and the holder should
// then release the lease and acquire a new one. After any error the lease has its old size.
func (l *Lease) Resize(ctx context.Context, to Size, wait Wait) error {
	if l.endUpkeep == nil {
		return errors.New("the lease holds no cards")
	}
	l.stopUpkeep()
	defer l.startUpkeep()
	budgets, grows, err := l.entry.budgetsFor(to)
	if err != nil {
		return err
	}
	if to.BudgetsMiB = budgets; !grows {
		l.entry.resize(to, time.Now())
		l.inbox.forget()
		l.noteGrant(nil)
		l.announce(true)
		return nil
	}
	idle := l.entry.Idle
	l.entry.Growth, l.entry.Idle, l.entry.Ticket = &to, false, 0
	w := &waiter{Lease: l, Wait: wait}
	ticket := l.grant().entry.Ticket
	if err := w.run(ctx); err != nil {
		l.entry.Growth, l.entry.Idle, l.entry.Ticket = nil, idle, ticket
		if w.inQueue {
			l.announce(false)
		}
		return err
	}
	return nil
}

// Wanted returns a channel that is closed when a waiter cannot start until this idle lease is
// released. Each successful Resize makes a new channel.
func (l *Lease) Wanted() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.wanted
}

func (l *Lease) markWanted() {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.wanted:
	default:
		close(l.wanted)
	}
}

// announce saves an entry that asks for no more than before, and wakes the queue. If the ledger is
// out of reach, the upkeep saves it later.
func (l *Lease) announce(resized bool) {
	saved := false
	l.briefly(func(v *visit) {
		l.copyPublished(l.entry)
		if _, err := l.files.save(v.folder, l.entry, &l.inbox); err != nil || v.scan() != nil {
			return
		}
		if saved = v.updateAccounts(nil) == nil; resized {
			l.introduce(v)
		}
		v.wakePollers(l.entry.Parent)
	})
	if !saved {
		l.inbox.wake()
	}
}

// budgetsFor returns a size's budget for each held card, and whether any is above the present one.
func (e *Entry) budgetsFor(to Size) (budgets []int64, grows bool, err error) {
	switch budgets = slices.Clone(to.BudgetsMiB); {
	case len(budgets) > 1 && len(budgets) != len(e.Held):
		return nil, false, fmt.Errorf("%w: it has %s for %s", ErrNeverFits, phrase.Plural(len(budgets), "budget"), phrase.Plural(len(e.Held), "card"))
	case len(budgets) == 0:
		return make([]int64, len(e.Held)), !e.exclusive(), nil
	case len(budgets) == 1:
		budgets = slices.Repeat(budgets, len(e.Held))
	}
	for i, mib := range budgets {
		h := &e.Held[i]
		alone := Request{Cards: []Candidate{*e.card(h.UUID)}, BudgetsMiB: []int64{mib}}
		if _, err := alone.normalized(); err != nil {
			return nil, false, err
		}
		grows = grows || !e.exclusive() && mib > e.BudgetOn(h)
	}
	return budgets, grows, nil
}
