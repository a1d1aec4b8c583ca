package sample

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/record"
)

const (
	// freePatience is how long memory may stay in use after its process, and still be the test's.
	freePatience = 3 * time.Second
	// listPatience bounds the wait for a list that tells whose the latest rise in memory was.
	listPatience = 300 * time.Millisecond
)

// Setting is what a session needs to know of the test's lease.
type Setting struct {
	// Alone reports whether no other test has been on the cards so far. It is nil for a test that
	// holds no lease on them.
	Alone func() bool
	// Publish, if set, is told what the test holds on a card, by its position. The figures of a meter's
	// tests add up to the least that they hold together. It must not block.
	Publish func(card int, mib int64)
	// Resizable says that the budget may shrink during the session. Every fall is then taken off this
	// test's own figure, or memory that it has freed would look like an overrun.
	Resizable bool
	// Pooled says that the neighbours are tests of this meter too, and that the test has no history. The
	// end of its run may then wait a moment for a turn to read a list.
	Pooled bool
}

// Session measures one process tree: Begin before it starts, Attach once it has, and Finish or Close.
// Its errors are those of a lost GPU or a hung driver.
type Session struct {
	meter   *Meter
	setting Setting
	gauges  []*gauge
	start   time.Time
	tree    atomic.Pointer[Tree]
	alone   atomic.Bool
	closed  atomic.Bool

	failed context.Context //nolint:containedctx // It only holds the first failure.
	fail   context.CancelCauseFunc
}

// Begin notes the state of the cards, and starts sampling them.
func (m *Meter) Begin(cards []Source, setting Setting) (*Session, error) {
	s := &Session{meter: m, setting: setting, start: time.Now()}
	s.failed, s.fail = context.WithCancelCause(context.Background())
	s.alone.Store(setting.Alone != nil && setting.Alone())
	for i, card := range cards {
		g := &gauge{session: s, position: i, card: card}
		if err := g.begin(); err != nil {
			return nil, err
		}
		if s.alone.Load() {
			before, _ := card.Utilization()
			g.load.begin(before, s.start)
		}
		s.gauges = append(s.gauges, g)
	}
	for _, g := range s.gauges {
		g.reader = m.subscribe(g)
	}
	go s.pollLoad()
	return s, nil
}

// Attach names the tree to measure.
func (s *Session) Attach(tree Tree) { s.tree.Store(&tree) }

// Refresh asks for a process list even if used memory stands still, for a tree that may have been on
// the cards before the session began.
func (s *Session) Refresh() {
	for _, g := range s.gauges {
		g.reader.wantList()
	}
}

// Failed is closed when a card is lost or the driver hangs.
func (s *Session) Failed() <-chan struct{} { return s.failed.Done() }

// Close ends the sampling. A second call does nothing.
func (s *Session) Close() {
	if !s.closed.Swap(true) {
		for _, g := range s.gauges {
			s.meter.unsubscribe(g.reader, g)
			g.reader.publish() // A fall that was taken off this test's figure may have been another's.
		}
	}
}

// stillAlone is false for good once a neighbour has come.
func (s *Session) stillAlone() bool {
	if s.alone.Load() && !s.setting.Alone() {
		s.alone.Store(false)
	}
	return s.alone.Load()
}

// pollLoad samples utilisation for as long as it is the test's alone.
func (s *Session) pollLoad() {
	for time.Sleep(pollPause); !s.closed.Load() && s.stillAlone(); time.Sleep(loadPause) {
		for _, g := range s.gauges {
			if seen, err := g.card.Utilization(); err == nil {
				g.update(func(t *tally) { t.load.add(seen, time.Now()) })
			}
		}
	}
}

func (s *Session) tallies() []tally {
	tallies := make([]tally, len(s.gauges))
	for i, g := range s.gauges {
		tallies[i] = g.snapshot()
	}
	return tallies
}

func (s *Session) any(matches func(*tally) bool) bool {
	return slices.ContainsFunc(s.tallies(), func(t tally) bool { return matches(&t) })
}

// Seen reports whether the tree is known to have been on one of the cards.
func (s *Session) Seen() bool {
	alone := s.stillAlone()
	return s.any(func(t *tally) bool { return t.listed || alone && t.above(t.high) > 0 })
}

// SawFull reports whether one of the cards was seen with under 1% free.
func (s *Session) SawFull() bool { return s.any((*tally).wasFull) }

// Current returns the tree's memory on each card in MiB, as far as it is known.
func (s *Session) Current() []int64 {
	var mib []int64
	for _, t := range s.tallies() {
		if s.stillAlone() {
			mib = append(mib, max(t.surelyHeld(), t.above(t.last)))
		} else {
			mib = append(mib, t.own)
		}
	}
	return mib
}

// Least returns what the tree surely still holds on each card. Current is as old as the last list, and
// so may count memory that has been freed since.
func (s *Session) Least() []int64 {
	if s.stillAlone() {
		return s.Current()
	}
	var mib []int64
	for _, t := range s.tallies() {
		mib = append(mib, t.surelyHeld())
	}
	return mib
}

// AwaitList waits, for a bounded time, until a list has followed the call or still describes the cards.
func (s *Session) AwaitList() {
	if s.readNow() != nil || s.stillAlone() || !s.meter.TellsProcessesApart() {
		return
	}
	deadline := time.Now().Add(freePatience)
	for _, g := range s.gauges {
		lists := g.snapshot().lists
		for t := g.snapshot(); !t.current() && t.lists == lists && time.Now().Before(deadline); t = g.snapshot() {
			time.Sleep(time.Millisecond)
		}
	}
}

// readNow brings used memory up to date. It is also what finds that a card has died under a test.
func (s *Session) readNow() error {
	for _, g := range s.gauges {
		if context.Cause(s.failed) == nil {
			g.reader.readMemory()
		}
	}
	return context.Cause(s.failed)
}

// await reads the cards until none of them matches, for at most the patience.
func (s *Session) await(patience, pause time.Duration, pending func(*tally) bool) error {
	for deadline := time.Now().Add(patience); s.any(pending) && time.Now().Before(deadline); {
		time.Sleep(pause)
		if err := s.readNow(); err != nil {
			return err
		}
	}
	return nil
}

// Window fills in a record, whose Cards match the session's, with the time since the last call, and
// goes on sampling. A peak includes what the tree already held.
func (s *Session) Window(r *record.Record) error {
	err := s.readNow()
	if err == nil && s.setting.Alone != nil && !s.stillAlone() && s.meter.TellsProcessesApart() && s.gauges[0].reader.pace.read(time.Now()).allows(0) {
		err = s.await(2*followPause, time.Millisecond, func(t *tally) bool { return !t.current() })
	}
	s.report(r, true, err)
	for _, g := range s.gauges {
		g.update(func(t *tally) { t.window = window{high: t.last, ownPeak: t.surelyHeld()} })
	}
	return err
}

// Finish fills in the record of a run that has ended, and closes the session. Kept says that some of
// its processes live on.
func (s *Session) Finish(r *record.Record, kept bool) error {
	defer s.Close()
	for _, g := range s.gauges {
		g.update(func(t *tally) { t.ended = true })
	}
	err := s.readNow()
	if err == nil && !kept {
		// A rise that no list has confirmed is the test's only if it goes when the test does.
		err = s.await(freePatience, pollPause, func(t *tally) bool { return s.stillAlone() && t.lingers() })
	}
	if err == nil && s.setting.Pooled && !s.stillAlone() && s.meter.TellsProcessesApart() {
		err = s.await(listPatience, pollPause, func(t *tally) bool { return !t.current() && t.unseen() > 0 })
	}
	s.report(r, kept, err)
	return err
}
