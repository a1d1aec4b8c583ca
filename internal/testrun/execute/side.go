package execute

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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
	strayMask atomic.Bool // see suspect.namesOtherCards

	mu      sync.Mutex
	machine *machine
	cards   []*gpu.Device
	session *sample.Session
	closed  bool
}

// begin replaces any cards that were being watched.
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
	if s.session != nil {
		s.session.Close()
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

// pause stops reading the cards until the next begin.
func (s *sideWatch) pause() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		s.session.Close()
		s.session = nil
	}
}

func (s *sideWatch) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.pause()
}

// suspect is a test that might ignore its device mask.
type suspect struct {
	tree    *process.Tree
	cards   []*gpu.Device
	session *sample.Session // of its own cards
	masked  bool            // its first process was started with a mask of those cards
	// learning says that the run may decide the test's group. Missing its use of a card would then
	// put it in the cpu group, so the search is worth more time.
	learning bool
}

// namesOtherCards reports whether one of the test's processes was started with a mask that goes beyond
// the test's cards. A launcher that divides those among its processes does not count.
func (t *suspect) namesOtherCards() bool {
	return t.masked && slices.ContainsFunc(t.tree.Settings(gpu.MaskVariable), func(mask string) bool {
		return slices.ContainsFunc(strings.Split(mask, ","), func(entry string) bool {
			entry = strings.TrimSpace(entry)
			_, notIndex := strconv.ParseUint(entry, 10, 32)
			namesCard := notIndex == nil || strings.HasPrefix(entry, "GPU-") || strings.HasPrefix(entry, "MIG-")
			return namesCard && len(gpu.Visible(t.cards, entry)) == 0
		})
	})
}

// lookForEscape watches the other cards for a test that has loaded CUDA, and either names those cards
// in a mask or stays off its own. It returns once it needs no more evidence, or the watch is closed.
func (s *sideWatch) lookForEscape(m *machine, test suspect) {
	var loaded time.Time
	watching := false
	for pause := 25 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		time.Sleep(pause)
		switch closed, found := s.state(); {
		case closed || found:
			return
		case test.namesOtherCards() && test.tree.UsesCUDA():
			s.strayMask.Store(true)
			s.watchOthers(m, test, true)
			return
		case test.session.Seen():
			if s.pause(); !test.masked {
				return
			}
		case loaded.IsZero():
			if test.tree.UsesCUDA() {
				loaded = time.Now()
			}
		case !watching && time.Since(loaded) > escapeAfter:
			watching = true
			s.watchOthers(m, test, test.learning)
		}
	}
}

// watchOthers watches the job's other cards, and if asked those outside the job, which are slow to open.
func (s *sideWatch) watchOthers(m *machine, test suspect, outside bool) {
	if m.meter.Listing == sample.HostIDs { // No list would show the test.
		return
	}
	others := slices.DeleteFunc(slices.Clone(m.cards), func(c *gpu.Device) bool { return slices.Contains(test.cards, c) })
	if outside {
		others = append(others, m.outside()...)
	}
	s.begin(m, others, test.tree)
}

// noteEscape takes the figures out of the record of a test that was found on other cards. It does the
// same for one that named them and was seen nowhere, since the lists may have missed it.
func (s *sideWatch) noteEscape(rec *record.Record) {
	switch _, found := s.state(); {
	case found:
		rec.Distrust = "it used a card that it was not given"
		if seen := s.report(); seen != nil {
			for _, card := range seen.Cards {
				if card.Touched {
					rec.Escaped = append(rec.Escaped, card.UUID)
				}
			}
		}
	case s.strayMask.Load() && rec.CardsTouched() == 0:
		rec.Distrust = "it set " + gpu.MaskVariable + " to a card that it was not given"
	default:
		return
	}
	rec.Method = record.Unmeasured
	for i := range rec.Cards {
		rec.Cards[i].PeakMiB = nil
	}
}
