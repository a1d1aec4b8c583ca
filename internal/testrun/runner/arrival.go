package runner

// A front end with Suite.Arrivals, which is Bazel, decides by itself which processes to run and what
// their verdict is. The engine only says when each process may start. It starts a test of its own
// accord only to confirm a verdict, once the arrivals have ended or the front end asks for it.

import (
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// Arrival says that one process of a test waits for its turn, or, with an Outcome, that the test has
// ended. A test has a process for each shard and attempt, and none if its result was cached. The Starter
// is called for each turn, and of its outcome only the records count, as hints of what else fits.
type Arrival struct {
	Test    int
	Outcome *Outcome
	More    bool // Another arrival follows at once, and should be weighed together with this one.
	// Confirmed, if set, makes this the arrival of no test. It says that the front end runs nothing until
	// this channel is closed, which is when all its verdicts so far have been confirmed.
	Confirmed chan<- struct{}
}

// arrive takes an arrival and those that belong with it.
func (d *dispatcher) arrive(arrival Arrival, open bool) {
	for ; open; arrival, open = <-d.front.Arrivals {
		switch task, selected := d.taskOf[arrival.Test]; {
		case arrival.Confirmed != nil:
			d.confirmed = arrival.Confirmed
		case !selected || d.states[task].arrived:
		case arrival.Outcome == nil:
			d.queue.OpenAnother(task)
		default:
			d.settleArrived(task, *arrival.Outcome)
		}
		if !arrival.More {
			return
		}
	}
	d.cancelArrivals("it did not run to its end")
}

func (d *dispatcher) cancelArrivals(reason string) {
	if d.front.Arrivals == nil {
		return
	}
	d.front.Arrivals = nil
	for task := range d.states {
		if !d.states[task].arrived {
			d.states[task].arrived = true
			d.finishAs(task, suite.Canceled, reason)
		}
	}
}

// startTurn lets one process go, unless its test has ended without it.
func (d *dispatcher) startTurn(start schedule.Start) {
	if d.states[start.Task].arrived {
		d.queue.VacateCopy(start)
		return
	}
	d.launch(start, false)
}

// endTurn takes back the room of a process. After a card has failed, the process gets another turn.
func (d *dispatcher) endTurn(start schedule.Start, end *ending) {
	state := &d.states[start.Task]
	state.company = state.company || end.company
	d.queue.VacateCopy(start)
	d.retireFailedCards()
	if end.fault == nil || d.run.Stopped != "" {
		return
	}
	if _, onCard := errors.AsType[*gpu.CardError](end.fault); onCard && len(d.workingCards()) > 0 && state.moves < len(d.cards) {
		state.moves++
		d.queue.OpenAnother(start.Task)
		return
	}
	d.faults = append(d.faults, fmt.Errorf("%s: %w", d.tests[start.Task].Name, end.fault))
	d.stop(end.fault.Error())
}

// settleArrived takes the front end's verdict, and puts it off if sharing may have caused it.
func (d *dispatcher) settleArrived(task int, outcome Outcome) {
	state := &d.states[task]
	state.arrived = true
	d.absorb(task, outcome)
	d.run.Tests[task].Flaky = outcome.Flaky
	end := &ending{Outcome: outcome, task: task, attempt: &Attempt{}, company: state.company || outcome.Company}
	end.attempt.Placement.Need = d.needs[task].Rule
	if !outcome.Final && d.options.Confirm && d.sharingMayExplain(end) {
		d.doubt(end)
		return
	}
	d.finish(task)
}
