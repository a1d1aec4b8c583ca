package execute

import (
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/sample"
)

// watch is the measurement of one attempt.
type watch struct {
	*run
	session *sample.Session // of the held cards; nil for a cpu test
	side    sideWatch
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
	setting := sample.Setting{Alone: r.Alone, Pooled: r.seat != nil}
	if r.seat == nil {
		setting.Publish = func(card int, mib int64) { r.lease.Publish(cards[card].MemoryID(), mib) }
	}
	if w.session, err = r.machine.meter.Begin(sampled, setting); err == nil && r.seat != nil {
		r.seat.session.Store(w.session)
	}
	return w, err
}

func (w *watch) follow(p *process.Process) {
	switch {
	case w.session != nil:
		w.session.Attach(p)
		go w.side.lookForEscape(w.machine, suspect{
			tree: &p.Tree, cards: w.cards, session: w.session, masked: true, learning: w.group() == record.Exclusive,
		})
	case !w.host.options.HideGPU && w.test.Lent == nil:
		go func() {
			if m, err := w.host.machine(); err == nil {
				w.side.begin(m, m.cards, &p.Tree)
			}
		}()
	}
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
	if w.session != nil {
		err := w.session.Finish(rec, kept)
		w.side.noteEscape(rec)
		return err
	}
	if seen := w.side.report(); seen != nil {
		rec.Driver, rec.JobCards, rec.Cards = seen.Driver, seen.JobCards, seen.Cards
		rec.Method, rec.Distrust, rec.Coarse = seen.Method, seen.Distrust, seen.Coarse
	}
	return nil
}

func (w *watch) close() {
	w.side.close()
	if w.session != nil {
		w.session.Close()
	}
}

func (w *watch) sawFull() bool { return w.session != nil && w.session.SawFull() }
