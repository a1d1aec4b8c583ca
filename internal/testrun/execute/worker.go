package execute

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/sample"
)

// Worker is a long-lived process under a Hold, which runs one test after another.
type Worker struct {
	hold    *Hold
	pid     int
	tree    *process.Tree
	cards   []*gpu.Device
	session *sample.Session
	side    sideWatch
	since   time.Time
	company atomic.Bool           // another worker has been attached at the same time
	heldMiB map[*gpu.Device]int64 // guarded by the hold's lock
}

// Attach starts measuring a process that somebody else started, with its descendants. It sees these of
// the held cards, in this order. A process belongs to the nearest attached process above it.
func (h *Hold) Attach(pid int, cards []*gpu.Device) (*Worker, error) {
	if len(cards) == 0 {
		return nil, errors.New("there is no card to measure the process on")
	}
	if i := slices.IndexFunc(cards, func(c *gpu.Device) bool { return !slices.Contains(h.cards, c) }); i >= 0 {
		return nil, fmt.Errorf("%v is not one of the held cards", cards[i])
	}
	w := &Worker{hold: h, pid: pid, cards: cards, since: time.Now(), heldMiB: map[*gpu.Device]int64{}}
	w.tree = process.Attach(pid, func(other int) bool {
		return slices.ContainsFunc(h.attached(), func(w *Worker) bool { return w.pid == other })
	})
	var err error
	w.session, err = h.machine.meter.Begin(h.machine.sampled(cards), sample.Setting{
		Alone:     func() bool { return !w.company.Load() && h.Alone() },
		Publish:   w.publish,
		Resizable: true,
		Pooled:    h.seat != nil,
	})
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	if h.workers == nil {
		h.workers = map[int]*Worker{}
	}
	for _, other := range h.workers {
		other.company.Store(true)
		w.company.Store(true)
	}
	h.workers[pid] = w
	h.mu.Unlock()
	w.session.Attach(w.tree)
	w.session.Refresh()
	go w.side.lookForEscape(h.machine, suspect{tree: w.tree, cards: cards, session: w.session, learning: true})
	return w, nil
}

func (h *Hold) attached() []*Worker {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.workers))
}

// publish tells the ledger what all the hold's workers have on a card.
func (w *Worker) publish(position int, mib int64) {
	h, card := w.hold, w.cards[position]
	h.mu.Lock()
	defer h.mu.Unlock()
	w.heldMiB[card] = mib
	var sum int64
	for _, worker := range h.workers {
		sum += worker.heldMiB[card]
	}
	if h.seat == nil {
		h.lease.Publish(card.MemoryID(), sum)
	}
}

// Window returns a record of the time since the last call, or since Attach. Its peaks include what the
// worker already held. The caller fills in the verdict and the CPU time. The error is a *gpu.CardError.
func (w *Worker) Window(test string) (*record.Record, error) {
	rec := w.hold.newRecord(test, w.cards)
	rec.Start, rec.Seconds = w.since, time.Since(w.since).Seconds()
	rec.Neighbours, rec.HostMemoryMiB = w.hold.neighbours(), size.CeilMiB(w.tree.Resident())
	err := w.session.Window(rec)
	if err != nil {
		rec.Interrupted, rec.MachineFault = true, err.Error()
	}
	w.side.noteEscape(rec)
	w.since = time.Now()
	return rec, err
}

// Current returns the worker's memory in MiB on each of its cards, as of the latest readings.
func (w *Worker) Current() []int64 { return w.session.Current() }

// Least returns what the worker surely still holds. Lists of processes are rationed, so Current may
// count memory that it has freed.
func (w *Worker) Least() []int64 { return w.session.Least() }

// AwaitList waits a moment for its turn to make Current exact.
func (w *Worker) AwaitList() { w.session.AwaitList() }

// Failed is closed when one of the worker's cards is lost or the driver hangs. Window then says which.
func (w *Worker) Failed() <-chan struct{} { return w.session.Failed() }

// Stop waits for the worker's processes to end, kills those that outlast the grace, and detaches it.
func (w *Worker) Stop(grace time.Duration) {
	w.tree.End(grace)
	w.Detach()
}

// Detach stops measuring the worker. A second call does nothing.
func (w *Worker) Detach() {
	w.side.close()
	w.session.Close()
	h := w.hold
	h.mu.Lock()
	if h.workers[w.pid] == w {
		delete(h.workers, w.pid)
	}
	published := maps.Clone(w.heldMiB)
	h.mu.Unlock()
	for card := range published {
		w.publish(slices.Index(w.cards, card), 0)
	}
}
