package ledger

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

const (
	// firstNotice is when a wait counts as long.
	firstNotice = 10 * time.Second
	// residentLimit ends a wait with no limit of its own, when only other programs are in the way.
	residentLimit = 5 * time.Minute
	// Only the first waiter for a set of cards polls; it wakes the later ones through their pipes.
	// Those poll anyway, this many times less often, in case a wake-up is lost.
	fallbackFactor = 200
	// mostRepeats bounds the attempts that follow each other with no pause.
	mostRepeats = 2
)

// pollPause is how often the first waiter looks for deaths and freed memory. Each attempt reads every
// entry, so a longer queue is read less often.
func pollPause(entries int) time.Duration {
	return 20*time.Millisecond + time.Duration(entries)*time.Millisecond
}

// Wait says how to wait. The zero value waits silently, and without limit unless other programs
// leave no room. None of its functions is called while the ledger is locked.
type Wait struct {
	Limit time.Duration
	// Notice is told what a long wait is for, at growing intervals.
	Notice func(waited time.Duration, obstacles string)
	// Choose picks count cards when more have room. They come best first, which is the default.
	Choose func(uuids []string, count int) []string
	// OrWhole asks for whole cards instead of budgets that residents leave no room for, if whole cards
	// can be had beside those residents. Lease.Whole says which were granted.
	OrWhole bool
}

// waiter is a lease while it waits for cards, or for more of their memory.
type waiter struct {
	*Lease
	Wait
	request  Request // as it was asked, less the cards that were lost
	resolved bool    // the entry has the request, confined to the enclosing lease
	inQueue  bool    // the wait has been written to the entry's file
	lostCard bool    // the later waiters have yet to be told
	chosen   []string

	start      time.Time
	nextNotice time.Duration
	blocked    time.Duration // how long other programs have left no room
}

// Exchange gives up the lease's cards and waits for others, keeping its place in the queue. After
// an error the lease must still be released.
func (l *Lease) Exchange(ctx context.Context, request Request, wait Wait) (err error) {
	l.stopUpkeep()
	l.entry.Held, l.entry.Since, l.entry.Idle = nil, time.Now(), false
	if l.entry.Request, err = request.normalized(); err != nil {
		return err
	}
	l.mu.Lock()
	l.used, l.granted = map[string]use{}, grant{}
	l.mu.Unlock()
	if err := (&waiter{Lease: l, Wait: wait, request: request}).run(ctx); err != nil {
		return err
	}
	l.startUpkeep()
	return nil
}

func (w *waiter) run(ctx context.Context) error {
	w.start, w.nextNotice = time.Now(), firstNotice
	for {
		began := time.Now()
		o, err := w.decide(ctx)
		if err != nil || o.granted {
			return err
		}
		if err = w.giveUp(o); err == nil {
			err = w.sleep(ctx, o)
		}
		if o.stopWatch != nil {
			o.stopWatch()
		}
		if err != nil {
			return err
		}
		if o.blocked {
			w.blocked += time.Since(began)
		}
	}
}

// decide makes an attempt, and another at once if that one ended for want of a newer reading, of the
// caller's choice, or of a lock that stayed unbroken.
func (w *waiter) decide(ctx context.Context) (outcome, error) {
	w.chosen = nil
	for repeats := 0; ; repeats++ {
		readings, err := w.readCards(ctx)
		if err != nil {
			return outcome{}, err
		}
		o, err := w.attempt(ctx, readings, repeats >= mostRepeats)
		switch {
		case errors.Is(err, errLocked):
			return outcome{pause: pollPause(0), obstacles: err.Error}, nil
		case o.choices != nil:
			w.chosen = w.Choose(o.choices, w.entry.Count)
		case !o.repeat:
			return o, err
		}
	}
}

// readCards drops the candidates that cannot be read. It fails if too few are left.
func (w *waiter) readCards(ctx context.Context) (map[string]reading, error) {
	if !w.entry.Waiting() {
		return w.ledger.read(ctx, w.entry.heldCards())
	}
	for {
		readings, err := w.ledger.read(ctx, w.entry.Cards)
		lost, ok := errors.AsType[*cardError](err)
		if !ok {
			return readings, err
		}
		w.request.Count = w.entry.Count // A request for all the cards must not shrink unnoticed.
		w.request.Cards = slices.DeleteFunc(slices.Clone(w.request.Cards), func(c Candidate) bool { return c.UUID == lost.uuid })
		if w.lostCard = true; w.resolve() != nil {
			return nil, lost.error
		}
	}
}

// resolve puts the request in the entry, confined to the enclosing lease if there is one.
func (w *waiter) resolve() (err error) {
	if w.parent == nil {
		w.entry.Request, err = w.request.normalized()
	} else {
		w.entry.Parent = w.parent.ID
		w.entry.Request, err = w.request.within(w.parent)
	}
	return err
}

// giveUp returns why the wait must end, if it must, and gives notice of a long one.
func (w *waiter) giveUp(o outcome) error {
	waited := time.Since(w.start)
	switch {
	case o.wanted:
		return fmt.Errorf("%w: %s", ErrWanted, o.obstacles())
	case w.Limit > 0 && waited >= w.Limit:
		return fmt.Errorf("%w after %v: %s", ErrWaitTooLong, w.Limit, o.obstacles())
	case w.Limit <= 0 && o.blocked && w.blocked >= residentLimit:
		return fmt.Errorf("%w after %v, because other programs leave no room: %s", ErrWaitTooLong, residentLimit, o.obstacles())
	case w.Notice != nil && waited >= w.nextNotice:
		w.Notice(waited, o.obstacles())
		w.nextNotice = waited + min(2*waited, 5*time.Minute)
	}
	return nil
}

// sleep returns when it is time for another attempt. It keeps up the heartbeat, and checks that of
// the waiter that polls for this one.
func (w *waiter) sleep(ctx context.Context, o outcome) error {
	pause, waited := o.pause, time.Since(w.start)
	if w.Limit > 0 {
		pause = min(pause, w.Limit-waited)
	}
	if w.Notice != nil {
		pause = min(pause, w.nextNotice-waited)
	}
	if o.poller == "" {
		w.ledger.pollers.Store(&w.inbox, nil)
		defer w.ledger.pollers.Delete(&w.inbox)
	}
	due, beats, path := time.After(pause), time.Tick(heartbeat), w.ledger.Path()
	for {
		select {
		case <-beats:
			if w.files.beat(path, w.id) && (o.poller == "" || !silentFor(filepath.Join(path, o.poller+entrySuffix), suspendedAfter)) {
				continue
			}
		case <-due:
		case <-w.inbox.woken:
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}
}
