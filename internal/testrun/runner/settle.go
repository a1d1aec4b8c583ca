package runner

// After each attempt the dispatcher decides whether the verdict stands. In this order:
//
//   - An attempt on a card that failed is made again on the other cards.
//   - A pass is repeated, if the user asked for that.
//   - A failure is retried, if the user asked for that, and a pass then makes the test flaky. Running
//     out of memory beside others would only happen again, so that goes straight to the next step.
//   - A failure, a timeout or a new skip that sharing may have caused is confirmed: the test runs once
//     more, alone on all the cards, and that verdict stands.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func (d *dispatcher) settle(end *ending) {
	task, state, result := end.task, &d.states[end.task], &d.run.Tests[end.task]
	d.absorb(task, end.Outcome)
	if end.fault != nil {
		d.settleFault(end)
		return
	}
	if end.attempt.Alone {
		d.noteConfirmation(end)
	} else if end.Verdict != suite.Passed {
		result.Confirmation = "" // With --repeat, an earlier run may have been confirmed.
	}
	failed := end.Verdict == suite.Failed || end.Verdict == suite.TimedOut
	doubtful := d.options.Confirm && d.sharingMayExplain(end)
	switch {
	case end.Final:
		d.finish(task)
	case end.Omission != "" && d.narrowed(end): // Confirmed even unasked, since nothing else would show it.
		d.options.Note(fmt.Sprintf("%s: with fewer cards it %s; it will run again with all of them", d.tests[task].Name, end.Omission))
		d.doubts.add(doubt{task: task, kind: doubtfulSkip, what: end.Omission})
	case end.Verdict == suite.Passed:
		d.settlePass(end)
	case failed && state.retries < d.options.Retries && (!doubtful || !end.ranOutOfMemory()):
		state.retries++
		d.tryAgain(end, fmt.Sprintf("%s; retry %d of %d", end.describe(), state.retries, d.options.Retries))
		result.EarlierFailure = cmp.Or(result.EarlierFailure, end.describe())
	case doubtful:
		d.doubt(end)
	default:
		d.finish(task)
	}
}

func (d *dispatcher) settlePass(end *ending) {
	state, result := &d.states[end.task], &d.run.Tests[end.task]
	state.passes++
	result.Flaky = state.retries > 0 && result.Confirmation != report.PassedAlone
	if state.passes >= d.options.Repeat || d.tests[end.task].Fixtures.Support() {
		d.finish(end.task)
		return
	}
	state.why = fmt.Sprintf("passed; run %d of %d", state.passes+1, d.options.Repeat)
	d.queue.Again(end.task)
}

// tryAgain voids an attempt and queues another of the same kind.
func (d *dispatcher) tryAgain(end *ending, why string) {
	d.void(end.task, why)
	d.options.Note(d.tests[end.task].Name + ": " + why)
	if end.attempt.Alone {
		d.doubts.add(doubt{task: end.task, kind: mustRun})
	} else {
		d.queue.Again(end.task)
	}
}

// void marks a test's latest attempt as one that does not give the verdict.
func (d *dispatcher) void(task int, why string) {
	d.states[task].why = why
	if records := d.run.Tests[task].Records; len(records) > 0 {
		records[len(records)-1].Retried = true
	}
}

// sharingMayExplain reports whether a verdict might be different if the test ran alone on all the cards.
func (d *dispatcher) sharingMayExplain(end *ending) bool {
	if end.attempt.Alone {
		return false
	}
	need, narrowed := end.attempt.Placement.Need, d.narrowed(end)
	company := end.company || slices.ContainsFunc(end.Records, func(r record.Record) bool { return r.Crowded() })
	switch end.Verdict {
	case suite.Failed, suite.TimedOut:
		return narrowed || company || end.ranOutOfMemory() && need.Group != rules.Exclusive
	case suite.Skipped:
		return narrowed || company && !d.needs[end.task].skips
	}
	return false
}

// narrowed reports whether an attempt saw fewer cards than the job has.
func (d *dispatcher) narrowed(end *ending) bool {
	need, working := end.attempt.Placement.Need, mostCardsSeen(d.workingCards())
	return !end.attempt.Alone && (need.Group != rules.CPU && need.GPUs != rules.AllGPUs && need.GPUs < working ||
		need.Group == rules.CPU && working > 0 && d.options.hidesCards)
}

// doubt puts a verdict off until the test has run alone.
func (d *dispatcher) doubt(end *ending) {
	d.doubts.add(doubt{task: end.task, kind: kindOf(end), what: end.describe()})
	if end.Verdict != suite.Skipped {
		d.options.Note(fmt.Sprintf("%s: %s while sharing; it will be confirmed alone", d.tests[end.task].Name, end.describe()))
	}
}

// confirmNext starts the next confirmation, or ends its test if it cannot be made.
func (d *dispatcher) confirmNext() {
	next, affordable := d.doubts.next()
	result := &d.run.Tests[next.task]
	switch {
	case d.stoppedFor(&d.tests[next.task]) || d.lacksCards(next.task):
		d.finishAs(next.task, suite.Canceled, cmp.Or(next.what, "failed")+" while sharing, and the run stopped before that was confirmed")
	case !affordable:
		result.Confirmation = report.Unconfirmed
		d.finish(next.task)
	default:
		if next.kind != mustRun {
			result.EarlierFailure, d.states[next.task].doubted = next.what, next.kind
			d.void(next.task, next.what+" while sharing; running it once more, alone on all the cards")
		}
		d.launch(schedule.Start{Task: next.task}, true)
	}
}

func (d *dispatcher) noteConfirmation(end *ending) {
	result := &d.run.Tests[end.task]
	switch {
	case end.Verdict == suite.Canceled:
	case end.Verdict != suite.Passed:
		result.Confirmation = report.Confirmed
	case result.Confirmation == report.Confirmed: // It has failed alone too, so it is only flaky.
		result.Confirmation = ""
	default:
		result.Confirmation = report.PassedAlone
	}
}

// describe is such as "failed (exit status 1)".
func (e *ending) describe() string {
	word := string(e.Verdict)
	switch {
	case e.Verdict == suite.TimedOut:
		word = "timed out"
	case e.Verdict == suite.Failed && e.ranOutOfMemory():
		word = "ran out of GPU memory"
	}
	if e.Reason == "" {
		return word
	}
	return fmt.Sprintf("%s (%s)", word, e.Reason)
}
