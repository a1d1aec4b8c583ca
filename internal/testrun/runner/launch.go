package runner

import (
	"context"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// ending is an attempt that has ended.
type ending struct {
	Outcome
	task    int
	attempt *Attempt
	fault   error
	company bool // Another test of this run was running at some time during it.
}

// launch runs one attempt of a test on a goroutine of its own.
func (d *dispatcher) launch(start schedule.Start, alone bool) {
	task := start.Task
	attempt := d.newAttempt(start, alone)
	var seat *seat
	if attempt.Unmeasured && !d.front.SelfLeased {
		seat = d.pool.join(d.ctx, d.workingCards(), func(event execute.Event) { attempt.Note(event.Message) })
	}
	ctx := d.testsCtx
	if len(attempt.Test.Fixtures.Cleanup) > 0 {
		ctx = d.ctx
	}
	d.running, d.launches, d.alone = d.running+1, d.launches+1, alone
	company, launches := d.running > 1, d.launches
	go func() {
		end := ending{task: task, attempt: attempt}
		end.Outcome, end.fault = d.attempt(ctx, attempt, seat)
		d.inbox <- func() {
			d.running, d.alone = d.running-1, false
			end.company = company || d.launches != launches
			d.pool.leave(seat, end.Records)
			if d.gated && !alone {
				d.endTurn(start, &end)
				return
			}
			d.queue.Vacate(task)
			d.settle(&end)
		}
	}()
}

func (d *dispatcher) attempt(ctx context.Context, attempt *Attempt, seat *seat) (outcome Outcome, err error) {
	if err = seat.await(ctx, attempt); err == nil {
		outcome, err = d.front.Starter.Start(ctx, attempt)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		outcome.Verdict, outcome.Reason, err = suite.Canceled, "the run stopped before it ended", nil
	case err != nil:
		outcome.Verdict, outcome.Reason = suite.Errored, err.Error()
	}
	return outcome, err
}

func (d *dispatcher) newAttempt(start schedule.Start, alone bool) *Attempt {
	task, state, test := start.Task, &d.states[start.Task], &d.tests[start.Task]
	state.attempts++
	announced := state.attempts > 1
	attempt := &Attempt{
		Index: state.index, Test: test, Number: state.attempts, Why: state.why, Alone: alone, Unmeasured: d.needs[task].pooled && !alone,
		Placement: d.placement(start, alone), Timeout: test.TimeLimit(d.options.Timeout), LogPath: state.logPath,
		Note: func(text string) { d.inbox <- func() { d.options.Note(test.Name + ": " + text) } },
	}
	attempt.Started = func(cards []*gpu.Device) {
		d.inbox <- func() {
			d.queue.Began(task, d.needs[task].swapLargest(d.positionsOf(cards)), d.now())
			if !announced {
				announced = true
				d.options.Started(test.Name)
			}
		}
	}
	return attempt
}

// placement says what an attempt leases. The planned cards are only a preference: another job may
// hold them while others are idle.
func (d *dispatcher) placement(start schedule.Start, alone bool) execute.Test {
	task := start.Task
	placement := execute.Test{Name: d.tests[task].Name, Need: d.requestOf(task, start.Cards), Cards: d.workingCards()}
	// When the engine confirms failures itself, a retry inside the attempt would be one too many.
	placement.Attempt, placement.NoRetry = len(d.run.Tests[task].Records)+1, d.options.Confirm
	for _, card := range d.needs[task].swapLargest(start.Cards) {
		placement.Prefer = append(placement.Prefer, d.cards[card])
	}
	if alone {
		placement.Need = execute.Need{Group: rules.Exclusive, GPUs: rules.AllGPUs, Seconds: placement.Need.Seconds}
		if len(placement.Cards) == 0 {
			placement.Need.Group = rules.CPU
		}
	}
	return placement
}

// positionsOf returns where the cards are in the job's list.
func (d *dispatcher) positionsOf(cards []*gpu.Device) []int {
	var positions []int
	for _, card := range cards {
		if at := slices.IndexFunc(d.cards, func(c *gpu.Device) bool { return c.UUID == card.UUID }); at >= 0 {
			positions = append(positions, at)
		}
	}
	return positions
}

// unmeasure keeps the times of runs that had no lease, and so say nothing about the cards.
func unmeasure(records []record.Record) {
	for i := range records {
		records[i].Cards, records[i].Method, records[i].Distrust = []record.Card{}, record.Unmeasured, "it ran with no GPU reserved"
	}
}
