package execute

import (
	"slices"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/sample"
)

const (
	// sidePatience is how long an ended test waits for readings of cards that it does not hold.
	sidePatience = time.Second
	// escapeAfter is how long a test may have CUDA loaded, and be on none of its cards, before it is
	// looked for on the others.
	escapeAfter = 500 * time.Millisecond
)

// sideWatch looks for a test on cards that it does not hold: all the job's for a cpu test, and the
// others for one that may have escaped. The test neither waits for those cards nor fails with them.
type sideWatch struct {
	mu      sync.Mutex
	machine *machine
	cards   []*gpu.Device
	session *sample.Session
	closed  bool
}

func (s *sideWatch) begin(m *machine, cards []*gpu.Device, tree *process.Tree) {
	if cards, _ = m.healthy(cards, 0); len(cards) == 0 {
		return
	}
	session, err := m.meter.Begin(m.sampled(cards), sample.Setting{})
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		session.Close()
		return
	}
	s.machine, s.cards, s.session = m, cards, session
	session.Attach(tree)
	session.Refresh()
}

// report returns what has been seen so far, or nil.
func (s *sideWatch) report() *record.Record {
	s.mu.Lock()
	session, seen := s.session, new(record.Record)
	if session != nil {
		s.machine.describe(seen, s.cards)
	}
	s.mu.Unlock()
	if session == nil {
		return nil
	}
	read := make(chan error, 1)
	go func() { read <- session.Window(seen) }()
	select {
	case err := <-read:
		if err == nil {
			return seen
		}
	case <-time.After(sidePatience):
	}
	return nil
}

// state says whether the watch is over, and whether it has found the test.
func (s *sideWatch) state() (closed, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed, s.session != nil && s.session.Seen()
}

func (s *sideWatch) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		s.session.Close()
	}
	s.session, s.closed = nil, true
}

// suspect is a test that might ignore its device mask.
type suspect struct {
	tree    *process.Tree
	cards   []*gpu.Device
	session *sample.Session // of its own cards
	mask    string          // as it was given; empty if unknown
	// learning says that the run may decide the test's group, so that a false zero would do harm.
	learning bool
}

// lookForEscape watches the other cards for a test that has loaded CUDA and is on none of its own. It
// returns when the test shows up on either. Opening cards outside the job is slow, so that is done only
// for a test that is being learnt, or one of whose processes was started with another mask.
func (s *sideWatch) lookForEscape(m *machine, test suspect) {
	var loaded time.Time
	begun := false
	for pause := 25 * time.Millisecond; m.meter.Listing != sample.HostIDs; pause = min(pause*3/2, time.Second) {
		time.Sleep(pause)
		switch closed, found := s.state(); {
		case closed || found:
			return
		case test.session.Seen():
			s.close()
			return
		case begun || loaded.IsZero() && !test.tree.UsesCUDA():
			continue
		case loaded.IsZero():
			loaded = time.Now()
		}
		overrides := test.mask != "" && test.tree.Overrides(gpu.MaskVariable, test.mask)
		if begun = overrides || time.Since(loaded) > escapeAfter; begun {
			others := slices.DeleteFunc(slices.Clone(m.cards), func(c *gpu.Device) bool { return slices.Contains(test.cards, c) })
			if overrides || test.learning {
				others = append(others, m.outside()...)
			}
			s.begin(m, others, test.tree)
		}
	}
}

// noteEscape takes the figures out of the record of a test that was found on other cards.
func (s *sideWatch) noteEscape(rec *record.Record) {
	if _, found := s.state(); !found {
		return
	}
	if seen := s.report(); seen != nil {
		for _, card := range seen.Cards {
			if card.Touched {
				rec.Escaped = append(rec.Escaped, card.UUID)
			}
		}
	}
	rec.Method, rec.Distrust = record.Unmeasured, "it used a card that it was not given"
	for i := range rec.Cards {
		rec.Cards[i].PeakMiB = nil
	}
}
