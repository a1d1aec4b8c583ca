package ledger

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// idlePause is how often a waiter that others look out for checks by itself.
	idlePause = time.Minute
	// firstNotice is when a wait counts as long.
	firstNotice = 10 * time.Second
	// lockPatience bounds the wait for the folder's lock when there is no more time for it.
	lockPatience = 2 * time.Second
)

// pollPause is how often the first waiter looks for deaths and freed memory. Each look reads every
// entry, so a longer queue is read less often.
func pollPause(entries int) time.Duration {
	return 20*time.Millisecond + time.Duration(entries)*time.Millisecond
}

// turn is the outcome of one look at the ledger.
type turn struct {
	granted   bool
	pause     time.Duration // until the next look, unless woken
	obstacles func() string
	watch     *os.File
}

// Exchange gives up the lease's cards and waits for others, keeping its place in the queue. After
// an error the lease must still be released.
func (l *Lease) Exchange(ctx context.Context, request Request, wait Wait) error {
	l.stopUpkeep()
	start := time.Now()
	var err error
	if l.entry.Request, err = request.normalized(); err != nil {
		return err
	}
	l.entry.Held, l.entry.Since, l.wantsAll = nil, start, request.Count == 0
	lockCtx := ctx
	if wait.Limit > 0 {
		var cancel context.CancelFunc
		lockCtx, cancel = context.WithTimeoutCause(ctx, wait.Limit+lockPatience, ErrWaitTooLong)
		defer cancel()
	}
	for notice := firstNotice; ; {
		waited := time.Since(start)
		t, err := l.look(lockCtx, wait)
		if err != nil {
			return err
		}
		if t.granted {
			l.startUpkeep()
			return nil
		}
		if wait.Limit > 0 {
			t.pause = min(t.pause, wait.Limit-waited)
		}
		if wait.Notice != nil {
			if waited >= notice {
				wait.Notice(waited, t.obstacles())
				notice = waited + min(2*waited, 5*time.Minute)
			}
			t.pause = min(t.pause, notice-waited)
		}
		if err := l.rest(ctx, t); err != nil {
			return err
		}
		if wait.Limit > 0 && waited >= wait.Limit {
			return fmt.Errorf("%w after %v: %s", ErrWaitTooLong, wait.Limit, t.obstacles())
		}
	}
}

func (l *Lease) rest(ctx context.Context, t turn) error {
	defer closeAll(t.watch)
	timer := time.NewTimer(t.pause)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-l.inbox.woken:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// look joins the queue if need be, and takes the cards if it is this lease's turn.
func (l *Lease) look(ctx context.Context, wait Wait) (turn, error) {
	f, err := lockFolder(ctx, l.ledger.Path())
	if err != nil {
		return turn{}, err
	}
	defer f.unlock()
	found, err := l.join(f)
	if err != nil {
		return turn{}, err
	}
	now := time.Now()
	l.entry.written = now
	var readings map[string]reading
	if l.entry.Parent == "" { // The enclosing test's own memory is no stranger's.
		if readings, err = f.read(found, l.entry.Cards, l.ledger.Used, now); err != nil {
			return turn{}, err
		}
	}
	p := newPlan(found.entries, l.entry.Parent, readings, now)
	t := turn{pause: pollPause(len(found.entries)), obstacles: func() string { return p.obstacles(l.entry) }}
	if found.damaged {
		t.obstacles = func() string { return "a damaged entry in the ledger has not been rewritten by its owner" }
		return t, nil
	}
	made, offered := p.offers[l.entry.ID]
	l.wakeOthers(f, p, offered)
	if offered {
		return turn{granted: true}, l.take(f, p, made, wait.Choose)
	}
	if lookout := p.lookout(l.entry); lookout != nil {
		if t.watch = f.watch(lookout.ID, &l.inbox); t.watch != nil {
			t.pause = idlePause
		}
	}
	return t, nil
}

// join saves the entry and returns the folder's contents with it.
func (l *Lease) join(f *folder) (*contents, error) {
	first := l.entry.Ticket == 0
	if !first {
		if _, err := l.files.save(f, l.entry, &l.inbox); err != nil {
			return nil, err
		}
	}
	found, err := f.scan()
	if err != nil {
		return nil, err
	}
	if err := l.nest(found.entries); err != nil {
		return nil, err
	}
	found.entries = slices.DeleteFunc(found.entries, func(e *Entry) bool { return e.ID == l.entry.ID })
	if first {
		l.entry.Ticket = 1
		if len(found.entries) > 0 {
			l.entry.Ticket += found.entries[len(found.entries)-1].Ticket
		}
		_, err = l.files.save(f, l.entry, &l.inbox)
	}
	found.entries = append(found.entries, l.entry)
	slices.SortFunc(found.entries, byTicket)
	return found, err
}

// wakeOthers wakes the later waiters whose turn it is, and, if this one stops waiting, those that it
// looked out for. Never waking an earlier one rules out two waking each other for ever.
func (l *Lease) wakeOthers(f *folder, p *plan, leaving bool) {
	for _, other := range p.entries[slices.Index(p.entries, l.entry)+1:] {
		_, offered := p.offers[other.ID]
		if offered || leaving && other.Waiting() && p.lookout(other) == l.entry {
			f.send(other.ID, wakeUp)
		}
	}
}

func (l *Lease) take(f *folder, p *plan, made offer, choose func([]string, int) []string) error {
	var uuids []string
	for _, r := range made.rooms {
		uuids = append(uuids, r.UUID)
	}
	if choose != nil && len(uuids) > l.entry.Count {
		uuids = choose(uuids, l.entry.Count)
	}
	for _, card := range l.entry.Cards {
		if slices.Contains(uuids[:l.entry.Count], card.UUID) {
			l.entry.Held = append(l.entry.Held, Holding{UUID: card.UUID, BaseMiB: p.rooms[card.UUID].baseMiB})
		}
	}
	l.entry.Since, l.entry.Slipped = p.now, made.slipped
	l.greet(f, p.entries)
	_, err := l.files.save(f, l.entry, &l.inbox)
	return err
}
