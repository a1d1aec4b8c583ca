package ledger

import (
	"context"
	"slices"
	"time"
)

// outcome is the result of one attempt to take cards.
type outcome struct {
	granted bool
	repeat  bool     // try again at once
	choices []string // try again at once, with Wait.Choose's choice among these cards

	// The rest describes a wait.
	pause     time.Duration // until the next attempt, unless woken
	obstacles func() string
	blocked   bool   // other programs leave no room
	wanted    bool   // a holder that wants to grow must give up
	poller    string // the ID of the waiter that polls for this one
	stopWatch func() // ends the watch for that waiter's death
}

// attempt takes the cards if it is this waiter's turn, and otherwise joins the queue. The last
// attempt of a series asks for no newer reading and no choice.
func (w *waiter) attempt(ctx context.Context, readings map[string]reading, last bool) (outcome, error) {
	v, err := beginVisit(ctx, w.ledger.Path())
	if err != nil {
		return outcome{}, err
	}
	defer v.end()
	o, err := w.attemptDuring(v, readings, last)
	if err != nil && !v.unbroken() { // The process that broke the lock may have removed a new file.
		return outcome{repeat: true}, nil
	}
	return o, err
}

func (w *waiter) attemptDuring(v *visit, readings map[string]reading, last bool) (outcome, error) {
	if err := w.join(v); err != nil {
		return outcome{}, err
	}
	if v.damaged {
		const obstacle = "a damaged entry in the ledger has not been rewritten by its owner"
		return outcome{pause: pollPause(len(v.entries)), obstacles: func() string { return obstacle }}, w.enqueue(v)
	}
	v.accounts.update(v.entries, readings, v.now)
	p := newPlan(v.entries, w.entry.Parent, v.accounts, v.now)
	if w.OrWhole && p.fitsOnlyWhole(w.entry) {
		w.request.Count, w.request.BudgetMiB, w.request.BudgetsMiB = w.entry.Count, 0, nil
		w.resolved, w.inQueue = false, false
		return outcome{repeat: true}, v.saveAccounts()
	}
	made, offered := p.offers[w.id]
	var o outcome
	if offered && !last && w.chosen == nil {
		o.choices = w.choices(made)
	}
	if offered && o.choices == nil {
		w.wakeOthers(v, p, true)
		return w.take(v, p, made)
	}
	if err := v.saveAccounts(); err != nil {
		return outcome{}, err
	}
	if err := w.enqueue(v); err != nil {
		return outcome{}, err
	}
	w.wakeOthers(v, p, false)
	if o.repeat = !last && v.accounts.outdated(readings); o.repeat || o.choices != nil {
		return o, nil
	}
	return w.prepareWait(v, p), nil
}

// join reads the entries, and adds this one to them.
func (w *waiter) join(v *visit) error {
	w.copyPublished(w.entry)
	if w.files.entry != nil && w.entry.Ticket > 0 { // It may have been deleted or damaged.
		if _, err := w.files.save(v.folder, w.entry, &w.inbox); err != nil {
			return err
		}
	}
	if err := v.scan(); err != nil {
		return err
	}
	w.ledger.copyOwnPublished(v.entries)
	if w.entry.Waiting() && !w.resolved {
		if w.entry.Ticket == 0 {
			w.parent = enclosing(v.entries, w.ledger.Parent)
		}
		if err := w.resolve(); err != nil {
			return err
		}
		w.resolved = true
	}
	v.include(w.entry)
	return nil
}

// enqueue makes the wait known to others, if it is not yet.
func (w *waiter) enqueue(v *visit) error {
	if w.inQueue {
		return nil
	}
	_, err := w.files.save(v.folder, w.entry, &w.inbox)
	w.inQueue = err == nil
	return err
}

func (w *waiter) prepareWait(v *visit, p *plan) outcome {
	o := outcome{
		pause: pollPause(len(v.entries)), obstacles: func() string { return p.obstacles(w.entry) },
		blocked: p.blockedByResidents(w.entry), wanted: p.wanted[w.id],
	}
	if poller := p.poller(w.entry); poller != nil {
		if o.stopWatch = v.watch(poller.ID, w.inbox.wake); o.stopWatch != nil {
			o.poller, o.pause = poller.ID, fallbackFactor*o.pause
		}
	}
	return o
}

// wakeOthers wakes the idle holders that are wanted, and the later waiters that have something to do:
// to start, to give up, or to poll for themselves. Never waking an earlier waiter rules out two of
// them waking each other for ever.
func (w *waiter) wakeOthers(v *visit, p *plan, leaving bool) {
	for _, other := range p.entries {
		_, offered := p.offers[other.ID]
		later := other.queued() && byTicket(w.entry, other) < 0
		if later && (offered || w.lostCard || leaving && p.poller(other) == w.entry) || p.wanted[other.ID] && other != w.entry {
			v.send(other.ID, wakeUp)
		}
	}
	w.lostCard = false
}

// choices returns the cards among which Wait.Choose may pick, or nil if there is nothing to pick.
func (w *waiter) choices(made offer) (uuids []string) {
	if w.Choose == nil || len(made.spare) == 0 || w.entry.BudgetsMiB != nil {
		return nil
	}
	for _, r := range slices.Concat(made.rooms, made.spare) {
		uuids = append(uuids, r.UUID)
	}
	return uuids
}

// take writes the grant, and takes it back if the lock was broken meanwhile (see lock.go).
func (w *waiter) take(v *visit, p *plan, made offer) (outcome, error) {
	before := *w.entry
	before.Held = slices.Clone(before.Held)
	w.entry.accept(made, w.chosen, v.now)
	_, err := w.files.save(v.folder, w.entry, &w.inbox)
	if err != nil || !v.unbroken() {
		*w.entry = before
		w.inQueue = true // The next attempt begins by saving the entry as it was.
		return outcome{repeat: err == nil}, err
	}
	found := map[string]Memory{}
	for _, h := range w.entry.Held {
		found[h.UUID] = p.rooms[h.UUID].Memory
	}
	_ = v.updateAccounts(nil) // The grant stands, and the next visit notes it too.
	if !before.Waiting() {
		w.inbox.forget()
	}
	w.introduce(v)
	w.noteGrant(found)
	return outcome{granted: true}, nil
}

// accept turns an offer into a hold. It takes the chosen cards instead, if they are all on offer.
func (e *Entry) accept(made offer, chosen []string, now time.Time) {
	e.Backfilled = made.backfilled
	if e.Growth != nil {
		e.resize(*e.Growth, now)
		return
	}
	rooms := slices.DeleteFunc(slices.Concat(made.rooms, made.spare), func(r *room) bool { return !slices.Contains(chosen, r.UUID) })
	if len(rooms) != e.Count {
		rooms = slices.Clone(made.rooms)
	}
	if e.BudgetsMiB == nil {
		position := func(r *room) int {
			return slices.IndexFunc(e.Cards, func(c Candidate) bool { return c.UUID == r.UUID })
		}
		slices.SortFunc(rooms, func(a, b *room) int { return position(a) - position(b) })
	}
	for _, r := range rooms {
		e.Held = append(e.Held, Holding{UUID: r.UUID, BaseMiB: r.OutsideMiB})
	}
	e.resize(Size{BudgetsMiB: e.budgets(), Seconds: e.Seconds}, now)
}
