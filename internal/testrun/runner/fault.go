package runner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// settleFault deals with an attempt that the machine failed. A failed card costs only its own work:
// it leaves the run, and its tests start again on the others. Any other fault stops the run.
func (d *dispatcher) settleFault(end *ending) {
	name, state := d.tests[end.task].Name, &d.states[end.task]
	if _, onCard := errors.AsType[*gpu.CardError](end.fault); !onCard {
		if d.run.Stopped == "" {
			d.faults = append(d.faults, fmt.Errorf("%s: %w", name, end.fault))
		}
		d.stop(end.fault.Error())
		d.finish(end.task)
		return
	}
	d.retireFailedCards()
	// A test that brings down card after card must not take them all with it.
	const mostMoves = 2
	if state.moves++; end.Final || state.moves > mostMoves || d.lacksCards(end.task) || d.stoppedFor(&d.tests[end.task]) {
		d.finish(end.task)
		return
	}
	d.tryAgain(end, end.fault.Error()+"; running it again on another card")
}

// retireFailedCards takes the cards out of the run that the host has seen fail.
func (d *dispatcher) retireFailedCards() {
	for _, fault := range d.host.Faults() {
		text := fault.Error()
		if slices.Contains(d.run.MachineFaults, text) {
			continue
		}
		d.run.MachineFaults, d.faults = append(d.run.MachineFaults, text), append(d.faults, fault)
		d.options.Note("warning: " + text + "; the run goes on without that card")
		for at, card := range d.cards {
			if card.UUID == fault.Card.UUID && !d.lost[at] {
				d.lost[at] = true
				d.queue.Lose(at)
				d.pool.admission.Lose(at)
			}
		}
	}
}

func (d *dispatcher) workingCards() []*gpu.Device {
	var working []*gpu.Device
	for at, card := range d.cards {
		if !d.lost[at] {
			working = append(working, card)
		}
	}
	return working
}

// lacksCards reports whether failed cards have left too few for a test. On fewer than it is known to
// use, it might skip or fail through no fault of its own.
func (d *dispatcher) lacksCards(task int) bool {
	need := &d.needs[task]
	return need.Group != rules.CPU && slices.Contains(d.lost, true) && len(d.workingCards()) < max(min(need.GPUs, len(d.cards)), 1)
}

// ended reports whether a test ran to a verdict of its own.
func ended(verdict suite.Verdict) bool {
	return verdict != suite.Canceled && verdict != suite.Errored && verdict != suite.Disabled
}
