package pytest

// A worker's memory is read after each test, while the worker waits. Three things follow from a reading.
//
//   - The test's peak is the most that the worker held since the last reading, less the fixtures that
//     the test does not use. So it counts the context, and the fixtures that it does use.
//   - If the worker has grown, it is asked to return what its frameworks have cached.
//   - If it is still large after that, as with JAX, it is replaced, unless the next test is as large.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const (
	// trimMiB is how much a worker may grow before it is asked to return cached memory.
	trimMiB = 256
	// anyMiB is the tolerance of a reading that is not worth a wait, and exactly that of one which always is.
	anyMiB, exactly = rules.MaxMemoryMiB, 0
	// A worker stays large if it keeps more than a sixteenth of a card, within these bounds, beyond
	// its imports, its fixtures and a context of at most largestContextMiB.
	leastExcessMiB, mostExcessMiB, largestContextMiB = 512, 2048, 1536
)

// shift is the part of an attempt that one worker runs.
type shift struct {
	*attempt
	crew *crew
	w    *worker

	unread  []unread // The tests that have ended since the last reading.
	before  memory   // What the worker held before the first of them.
	peaks   []int64  // By position, from readings that were taken during a test.
	setups  float64  // The seconds of shared fixtures' set-up in the running test.
	spoilt  bool     // A fixture has run out of memory.
	expired bool     // The running test has overrun --timeout.
}

type unread struct {
	test *test
	end  *event
}

func newShift(a *attempt, w *worker) *shift {
	return &shift{attempt: a, crew: a.run.crew, w: w, before: w.resting, peaks: make([]int64, len(w.order))}
}

// work returns when the worker has no test left, and reports whether it is fit for another batch.
func (s *shift) work(ctx context.Context) (fit bool, err error) {
	s.send(s.order())
	for {
		e, err := s.next(ctx)
		switch {
		case err != nil && ctx.Err() != nil:
			s.keepEnded(ctx)
			return false, err
		case err != nil:
			return false, err
		case e == nil: // It died between two tests.
			return false, s.read(ctx, false)
		case e.Op == "set_up":
			err = s.noteFixture(e)
			s.send(command{Op: "resume"})
		case e.Op == "ended":
			var over bool
			if fit, over, err = s.noteEnd(ctx, e); over {
				return fit, err
			}
		}
		if err != nil {
			return false, err
		}
	}
}

// keepEnded settles the tests that had ended when the run stopped.
func (s *shift) keepEnded(ctx context.Context) {
	for len(s.w.events) > 0 {
		if e := <-s.w.events; e.Op == "ended" && len(s.todo) > 0 {
			s.unread, s.todo = append(s.unread, unread{s.todo[0], e}), s.todo[1:]
		}
	}
	_ = s.read(ctx, false)
}

func (s *shift) send(c command) {
	c.Worker = s.w.number
	s.crew.link.send(c)
}

// order is the command to run the tests that are left.
func (s *shift) order() command {
	c := command{Op: "run", OnGPU: len(s.asks.mib) > 0 || s.crew.usesGPU()}
	var room int64
	if len(s.w.order) > 0 {
		c.CardMiB, room = s.crew.cards[s.w.order[0]].CapacityMiB, s.crew.roomFor(s.w)
	}
	for _, t := range s.todo {
		budget := room
		// A confirmation keeps the budget that a marker gave, which the test may check.
		if t.Measured && t.Rule.Group == rules.Shared && (!s.Alone || t.Memory != nil) {
			budget = min(t.Rule.MemoryMiB, c.CardMiB)
		}
		c.Tests, c.Budgets = append(c.Tests, t.position), append(c.Budgets, budget)
	}
	return c
}

// next returns the worker's next message, or nil once it has died.
func (s *shift) next(ctx context.Context) (*event, error) {
	var overdue <-chan time.Time
	if s.Timeout > 0 {
		overdue = time.After(s.Timeout - time.Duration(s.setups*float64(time.Second)))
	}
	var lost <-chan struct{}
	if s.w.gauge != nil {
		lost = s.w.gauge.Failed()
	}
	for {
		select {
		case e := <-s.w.events:
			return e, nil
		case <-s.w.exited:
			if len(s.w.events) == 0 {
				return nil, nil
			}
		case <-overdue:
			s.expired = true
			s.send(command{Op: "kill", Text: fmt.Sprintf("stopped after %v", s.Timeout)})
		case <-lost:
			if _, _, err := s.w.read(s.Test.Name, anyMiB); err != nil {
				s.send(command{Op: "kill", Text: err.Error()})
				return nil, err
			}
			lost = nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// noteFixture learns what a shared fixture costs, in time and memory.
func (s *shift) noteFixture(e *event) error {
	measured, now, err := s.w.read(fixtureName(e.Name), trimMiB)
	if err != nil {
		return err
	}
	s.setups += e.Seconds
	s.run.noteSetup(measured, e.Seconds)
	s.raisePeaks(&measured)
	s.crew.noteHostMemory(s.w, measured.HostMemoryMiB)
	s.crew.update(func() {
		added := make(memory, len(now))
		for card := range now {
			added[card] = max(now[card]-s.w.resting[card], 0)
		}
		s.w.fixtures[e.Name], s.w.resting = added, now
	})
	return nil
}

func (s *shift) raisePeaks(measured *record.Record) {
	for position, card := range measured.Cards {
		if card.PeakMiB != nil {
			s.peaks[position] = max(s.peaks[position], *card.PeakMiB)
		}
	}
}

// noteEnd deals with the end of a test, and reports whether the shift is over.
func (s *shift) noteEnd(ctx context.Context, e *event) (fit, over bool, err error) {
	// The cache has fixtures' times apart, since any of their tests may be the one to pay.
	e.Setups, s.setups = s.setups, 0
	if e.Crashed && s.expired {
		e.Verdict = suite.TimedOut
	}
	if s.needsFreshWorker(e) {
		e.Again, e.Broken, s.asks.fresh = true, true, true
		if s.batch.glued {
			defer s.chooseTests()
		}
	}
	s.unread = append(s.unread, unread{s.todo[0], e})
	if !e.Again {
		s.todo = s.todo[1:]
	}
	if !e.Waits && !e.Crashed {
		return true, false, nil
	}
	if err := s.read(ctx, e.Waits); err != nil || e.Crashed {
		return false, true, err
	}
	fit = !e.Broken && s.isLean(e.Alive)
	if time.Since(s.released) > releaseEvery {
		s.releasePasses()
	}
	over = !fit || s.halted || len(s.todo) == 0
	s.send(command{Op: "resume", Halt: over, OnGPU: len(s.asks.mib) > 0 || s.crew.usesGPU()})
	// pytest remembers a fixture's failure, and would fail its other tests without trying again.
	s.spoilt = s.spoilt || e.FixtureFailed && execute.FindExhaustion(e.Text, s.run.oomMessages...) != ""
	return fit && !s.spoilt, over, nil
}

// needsFreshWorker reports whether a confirmation has failed in a worker that may be the worse for its
// earlier tests.
func (s *shift) needsFreshWorker(e *event) bool {
	return s.Alone && s.w.shared && e.Verdict.Failure() && !s.silent[s.todo[0]]
}

// read settles the tests that have ended. If the worker waits, it may be trimmed.
func (s *shift) read(ctx context.Context, waits bool) error {
	if len(s.unread) == 0 {
		return nil
	}
	tolerance := int64(anyMiB)
	if waits && s.w.mayHaveOpenedContext() {
		tolerance = exactly
	} else if !s.unread[len(s.unread)-1].test.Measured {
		tolerance = smallMiB
	}
	measured, now, err := s.w.read(s.Test.Name, tolerance)
	if err != nil {
		return err
	}
	s.raisePeaks(&measured)
	s.crew.noteHostMemory(s.w, measured.HostMemoryMiB)
	last, total := s.unread[len(s.unread)-1].end, 0.0
	for _, u := range s.unread {
		total += u.end.Seconds
	}
	crowded := s.crew.mayBeCrowded(s.w)
	for _, u := range s.unread {
		// The peak belongs to the test that took most of the time, if there is one.
		ownsPeak := u.end == last || 2*last.Seconds < total
		s.settle(u.test, u.end, s.recordOf(u, measured, ownsPeak, crowded), crowded)
	}
	s.unread = nil
	if waits && s.hasGrown(now) {
		if now, err = s.trim(ctx); err != nil {
			return err
		}
	}
	clear(s.peaks)
	s.before = now
	s.crew.noteResting(s.w, now, last.Alive)
	return nil
}

func (s *shift) hasGrown(now memory) (grown bool) {
	for card, mib := range now {
		grown = grown || mib > s.w.trimmed[card]+trimMiB
		s.w.trimmed[card] = min(s.w.trimmed[card], mib)
	}
	return grown
}

func (s *shift) trim(ctx context.Context) (memory, error) {
	s.send(command{Op: "trim"})
	if _, err := s.next(ctx); err != nil {
		return nil, err
	}
	_, now, err := s.w.read(s.Test.Name, anyMiB)
	s.w.trimmed = slices.Clone(now)
	return now, err
}

// isLean reports whether the worker may go on. A new one costs an import, so it makes sure.
func (s *shift) isLean(alive []string) bool {
	if s.crew.blind() && !s.w.lone {
		// Nothing says what it still holds, so it is taken to keep its whole budget.
		s.crew.noteResting(s.w, slices.Clone(s.w.budget), alive)
		return len(s.todo) > 0 || slices.Max(s.w.budget) <= smallMiB
	}
	if !s.staysLarge() {
		return true
	}
	s.w.gauge.AwaitList()
	if _, now, err := s.w.read(s.Test.Name, anyMiB); err == nil {
		s.before = now
		s.crew.noteResting(s.w, now, alive)
	}
	return !s.staysLarge()
}

// staysLarge reports whether the worker holds memory that its next test has no budget for.
func (s *shift) staysLarge() bool {
	s.crew.mu.Lock()
	defer s.crew.mu.Unlock()
	for position, card := range s.w.order {
		held := s.w.resting[card]
		if len(s.todo) > 0 && s.todo[0].Measured && position < s.todo[0].Rule.GPUs &&
			held <= max(s.todo[0].Rule.BudgetOn(position), s.todo[0].Rule.PeakMiB) {
			continue
		}
		expected := s.w.imported[card] + s.crew.contextMiB + s.w.heldByFixtures(card, func(string) bool { return true })
		if held-expected > min(max(s.crew.cards[card].CapacityMiB/16, leastExcessMiB), mostExcessMiB) {
			return true
		}
	}
	return false
}

// recordOf makes one test's record from the measurement of the window that it ran in.
func (s *shift) recordOf(u unread, window record.Record, ownsPeak, crowded bool) record.Record {
	t, end, r := u.test, u.end, window
	r.Version, r.Test, r.Cards = document.Version, t.Name, slices.Clone(window.Cards)
	r.Group, r.BudgetMiB, r.Pooled = s.Placement.Need.Group, 0, s.asks.unmeasured
	if r.Group == record.Shared {
		r.BudgetMiB = s.Placement.Need.MemoryMiB
	}
	r.Start, r.WaitSeconds = time.Now(), 0
	if end.Start > 0 {
		r.Start = time.UnixMicro(int64((end.Start + end.Setups) * 1e6))
	}
	r.Seconds = max(end.Seconds-end.Setups, 0)
	r.CPUSeconds, r.HostMemoryMiB = end.CPU*r.Seconds/max(end.Seconds, 1e-9), 0
	r.Passed, r.Skipped, r.TimedOut = end.Verdict == suite.Passed, end.Verdict == suite.Skipped, end.Verdict == suite.TimedOut
	if end.Verdict.Failure() {
		r.ExitCode, r.OutOfMemory = 1, execute.FindExhaustion(end.Text, s.run.oomMessages...)
	}
	if end.Killed && s.w.host.any() {
		r.OutOfMemory = cmp.Or(r.OutOfMemory, "its worker was killed, as Linux does when the host's memory runs out")
	}
	if !r.Passed && crowded && len(r.Neighbours) == 0 {
		r.Neighbours = []string{"other workers"}
	}
	for position := range r.Cards {
		if card := &r.Cards[position]; card.PeakMiB != nil {
			peak := s.peakOf(t, position, ownsPeak)
			card.PeakMiB, card.Touched, card.Utilization = &peak, peak > 0, nil
		}
	}
	return r
}

func (s *shift) peakOf(t *test, position int, ownsPeak bool) int64 {
	card, peak := s.w.order[position], s.peaks[position]
	if !ownsPeak {
		peak = s.before[card]
	}
	// Beyond its first card, what the worker held before is an earlier test's context.
	if position > 0 && peak <= s.before[card] && s.w.heldByFixtures(card, t.uses) == 0 {
		return 0
	}
	return max(peak-s.w.heldByFixtures(card, func(name string) bool { return s.run.listedFixtures[name] && !t.uses(name) }), 0)
}
