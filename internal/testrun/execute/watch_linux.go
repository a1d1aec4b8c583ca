package execute

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/sample"
)

// glancePatience is how long a cpu test that has ended waits for a driver call.
const glancePatience = time.Second

// watch is the measurement of one attempt's cards.
type watch struct {
	host    *Host
	session *sample.Session // nil for a cpu test
	failed  chan struct{}   // closed if a GPU is lost or the driver hangs
	ended   chan error

	// A cpu test neither waits for the driver nor fails with it, so it is watched from the side.
	glancing atomic.Bool
	glance   record.Record
}

func (r *run) watchCards(rec *record.Record) (w *watch, err error) {
	w = &watch{host: r.host, failed: make(chan struct{}), ended: make(chan error, 1)}
	if r.lease == nil {
		return w, nil
	}
	cards := r.cards()
	sampled := r.machine.describe(rec, cards)
	if r.host.options.Settle && r.lease.Alone() {
		sample.AwaitIdle(sampled)
	}
	setting := sample.Setting{Alone: r.lease.Alone}
	if rec.Group == record.Shared {
		setting.Publish = func(card int, mib int64) { r.lease.Publish(cards[card].UUID, mib) }
	}
	w.session, err = r.machine.meter.Begin(sampled, setting)
	return w, err
}

// describe lists the cards in a record, and returns them for sampling.
func (m *machine) describe(rec *record.Record, cards []*gpu.Device) []sample.Card {
	rec.Driver, rec.JobCards = m.driver, len(m.cards)
	sampled := make([]sample.Card, len(cards))
	for i, card := range cards {
		sampled[i] = card
		rec.Cards = append(rec.Cards, record.Card{Card: card.Card})
	}
	return sampled
}

func (w *watch) follow(p *process.Process) {
	go func() {
		if w.session == nil {
			w.ended <- w.glanceAt(p)
			return
		}
		err := w.session.Follow(p)
		if err != nil {
			close(w.failed)
		}
		w.ended <- err
	}()
}

// glanceAt looks for a cpu test on the job's cards.
func (w *watch) glanceAt(p *process.Process) error {
	if w.host.options.HideGPU {
		return nil
	}
	m, err := w.host.machine()
	if err != nil {
		return err
	}
	w.glancing.Store(true)
	session, err := m.meter.Begin(m.describe(&w.glance, m.cards), sample.Setting{})
	if err != nil {
		return err
	}
	return cmp.Or(session.Follow(p), session.Finish(&w.glance, false))
}

// finish adds the measurement to the record. Its error is a lost GPU or a hung driver.
func (w *watch) finish(rec *record.Record, kept bool) error {
	if w.session != nil {
		if err := <-w.ended; err != nil {
			rec.Distrust = err.Error()
			return err
		}
		return w.session.Finish(rec, kept)
	}
	if !w.glancing.Load() {
		return nil
	}
	select {
	case err := <-w.ended:
		if g := &w.glance; err == nil && len(g.Cards) > 0 {
			rec.Driver, rec.JobCards, rec.Cards, rec.Method, rec.Distrust = g.Driver, g.JobCards, g.Cards, g.Method, g.Distrust
		}
	case <-time.After(glancePatience):
	}
	return nil
}

func (w *watch) sawFull() bool { return w.session != nil && w.session.SawFull() }
