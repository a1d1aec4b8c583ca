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

// watch is the measurement of one attempt.
type watch struct {
	*run
	session *sample.Session // of the held cards; nil for a cpu test

	// Cards that the test does not hold are watched from the side: it neither waits for them nor fails
	// with them. They are all the job's for a cpu test, and the others for one that may have escaped.
	mu     sync.Mutex
	side   *sample.Session
	beside record.Record // describes the side's cards
	closed bool
}

func (r *run) watchCards() (w *watch, err error) {
	w = &watch{run: r}
	if r.lease == nil {
		return w, nil
	}
	cards, sampled := r.cards, r.machine.sampled(r.cards)
	if r.host.options.Settle && r.Alone() {
		sample.AwaitIdle(sampled)
	}
	setting := sample.Setting{Alone: r.Alone, Thorough: r.seat != nil}
	if r.seat == nil {
		setting.Publish = func(card int, mib int64) { r.lease.Publish(cards[card].MemoryID(), mib) }
	}
	if w.session, err = r.machine.meter.Begin(sampled, setting); err == nil && r.seat != nil {
		r.seat.session.Store(w.session)
	}
	return w, err
}

func (w *watch) follow(p *process.Process, mask string) {
	switch {
	case w.session != nil:
		w.session.Attach(p)
		go w.lookForEscape(p, w.cards, mask, w.group() == record.Exclusive)
	case !w.host.options.HideGPU:
		go func() {
			if m, err := w.host.machine(); err == nil {
				w.watchFromSide(m, m.cards, p)
			}
		}()
	}
}

// lookForEscape finds a test that ignores its mask. Opening cards outside the job is slow, so that takes
// a sign: one of the test's processes was started with another mask, or, for a test that would otherwise
// be learnt as using no GPU, it has had CUDA loaded for a while.
func (w *watch) lookForEscape(p *process.Process, held []*gpu.Device, mask string, learning bool) {
	var loaded time.Time
	for pause := 25 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		select {
		case <-p.Done():
			return
		case <-time.After(pause):
		}
		if w.session.Seen() {
			return
		}
		if loaded.IsZero() && p.UsesCUDA() {
			loaded = time.Now()
		}
		if loaded.IsZero() {
			continue
		}
		if overrides := p.Overrides(gpu.MaskVariable, mask); overrides || time.Since(loaded) > escapeAfter {
			others := slices.DeleteFunc(slices.Clone(w.machine.cards), func(c *gpu.Device) bool { return slices.Contains(held, c) })
			if overrides || learning {
				others = append(others, w.machine.outside()...)
			}
			w.watchFromSide(w.machine, others, p)
			return
		}
	}
}

func (w *watch) watchFromSide(m *machine, cards []*gpu.Device, p *process.Process) {
	if cards, _ = m.healthy(cards, 0); len(cards) == 0 {
		return
	}
	session, err := m.meter.Begin(m.sampled(cards), sample.Setting{})
	if err != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		session.Close()
		return
	}
	w.side = session
	m.describe(&w.beside, cards)
	session.Attach(p)
	session.Refresh()
}

// failed is closed if a held card is lost or the driver hangs.
func (w *watch) failed() <-chan struct{} {
	if w.session == nil {
		return nil
	}
	return w.session.Failed()
}

// finish adds the measurement to the record. Its error is a lost GPU or a hung driver.
func (w *watch) finish(rec *record.Record, kept bool) error {
	beside := w.finishSide()
	if w.session == nil {
		if beside != nil {
			rec.Driver, rec.JobCards, rec.Cards = beside.Driver, beside.JobCards, beside.Cards
			rec.Method, rec.Distrust, rec.Coarse = beside.Method, beside.Distrust, beside.Coarse
		}
		return nil
	}
	if err := w.session.Finish(rec, kept); err != nil || beside == nil {
		return err
	}
	for _, card := range beside.Cards {
		if card.Touched {
			rec.Escaped = append(rec.Escaped, card.UUID)
		}
	}
	if len(rec.Escaped) > 0 {
		rec.Method, rec.Distrust = record.Unmeasured, "it used a card that it was not given"
		for i := range rec.Cards {
			rec.Cards[i].PeakMiB = nil
		}
	}
	return nil
}

// finishSide returns what was seen from the side, or nil.
func (w *watch) finishSide() *record.Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed = true; w.side == nil {
		return nil
	}
	finished := make(chan error, 1)
	go func() { finished <- w.side.Finish(&w.beside, true) }()
	select {
	case err := <-finished:
		if err == nil {
			return &w.beside
		}
	case <-time.After(sidePatience):
	}
	return nil
}

func (w *watch) close() {
	if w.session != nil {
		w.session.Close()
	}
}

func (w *watch) sawFull() bool { return w.session != nil && w.session.SawFull() }
