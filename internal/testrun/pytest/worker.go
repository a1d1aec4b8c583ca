package pytest

import (
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// memory holds MiB for each of the job's cards.
type memory []int64

func (m memory) any() bool { return slices.ContainsFunc(m, func(mib int64) bool { return mib > 0 }) }

// atLeast returns the larger figure for each card. Either list may be the shorter.
func (m memory) atLeast(other memory) memory {
	larger := append(slices.Clone(m), make(memory, max(len(other)-len(m), 0))...)
	for card, mib := range other {
		larger[card] = max(larger[card], mib)
	}
	return larger
}

type state int

const (
	starting state = iota // It is importing and collecting.
	idle
	busy
	retiring // It holds its memory until its processes have ended.
)

// worker is one of pytest's processes. The crew's lock guards the fields down to gauge. The rest
// belong to whoever has made the worker busy.
type worker struct {
	number int
	order  []int // The job's cards, as it sees them.

	state   state
	claim   *demand // What it has been promised; nil while it is idle.
	budget  memory  // The claim, by card.
	resting memory  // What it held at its latest reading.
	host    memory  // Its host memory, on the cards that are integrated and so have no other.
	running bool    // It has begun the batch that it was promised.
	lone    bool    // No other worker has lived beside it.
	shared  bool    // It has run a test that was not a confirmation.
	// fixtures holds what each live fixture added to the worker's memory.
	fixtures map[string]memory
	gauge    *execute.Worker // Nil if the job has no card.

	imported memory // What it held when it had collected.
	trimmed  memory // What it held when it last returned cached memory.

	events    chan *event
	dismissed chan struct{} // Closed when it begins to retire.
	exited    chan struct{} // Closed when pytest's controller has seen it end.
	reaped    chan struct{} // Closed when its process has ended.
	death     string        // Set once exited is closed.
}

func newWorker(number int, order []int, cards int) *worker {
	return &worker{
		number: number, order: order, fixtures: map[string]memory{},
		budget: make(memory, cards), resting: make(memory, cards), imported: make(memory, cards), trimmed: make(memory, cards),
		host: make(memory, cards), events: make(chan *event, mostUntimed), dismissed: make(chan struct{}),
		exited: make(chan struct{}), reaped: make(chan struct{}),
	}
}

// holds returns the room that the worker takes on a card.
func (w *worker) holds(card int) int64 { return max(w.resting[card], w.budget[card]) + w.host[card] }

// holdsIdle returns the room that the worker takes on a card between two batches.
func (w *worker) holdsIdle(card int) int64 { return w.resting[card] + w.host[card] }

// surelyHolds returns the least that the worker can have on each card, by the latest readings.
func (w *worker) surelyHolds() memory {
	held := make(memory, len(w.budget))
	if w.gauge != nil {
		for position, mib := range w.gauge.Least() {
			held[w.order[position]] = mib
		}
	}
	return held
}

// mayHaveOpenedContext reports whether the worker has a budget on a card where it held nothing before.
func (w *worker) mayHaveOpenedContext() bool {
	return slices.ContainsFunc(w.order, func(card int) bool { return w.budget[card] > 0 && w.resting[card] == 0 })
}

// read returns the measurement since the last reading, and what the worker holds now.
//
// The driver's lists of processes are rationed, so the last one may be old. read waits for a new one if
// more than tolerance MiB may have gone unseen. Otherwise it assumes that the worker is back where it
// was, as far as the readings allow. With a tolerance of exactly, it takes only a new list's figure.
func (w *worker) read(name string, tolerance int64) (record.Record, memory, error) {
	now := make(memory, len(w.budget))
	if w.gauge == nil {
		return record.Record{Test: name, Cards: []record.Card{}, Method: record.Unmeasured, Distrust: "it ran with no GPU"}, now, nil
	}
	if tolerance == exactly {
		w.gauge.AwaitList()
	}
	measured, err := w.gauge.Window(name)
	if err != nil {
		return record.Record{}, now, err
	}
	if tolerance != exactly && slices.ContainsFunc(measured.Cards, func(card record.Card) bool { return card.UnseenMiB > tolerance }) {
		w.gauge.AwaitList()
	}
	least := w.gauge.Least()
	for position, listed := range w.gauge.Current() {
		card := w.order[position]
		if now[card] = listed; tolerance != exactly {
			now[card] = min(max(w.resting[card], least[position]), listed)
		}
		if peak := measured.Cards[position].PeakMiB; peak != nil {
			*peak = max(*peak, now[card])
		}
	}
	return *measured, now, nil
}

// heldByFixtures adds up, on one card, the live fixtures that pass a check.
func (w *worker) heldByFixtures(card int, counts func(name string) bool) (mib int64) {
	for name, held := range w.fixtures {
		if counts(name) {
			mib += held[card]
		}
	}
	return min(mib, w.resting[card])
}
