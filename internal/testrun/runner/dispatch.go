package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// reconsiderEvery is how often the queue is asked again while no test ends.
const reconsiderEvery = 100 * time.Millisecond

// dispatcher starts tests as the queue releases them. Its state belongs to the goroutine of
// dispatch; the attempts' goroutines send it work through inbox. A task is a selected test's index.
type dispatcher struct {
	*workload
	options *Options
	host    *execute.Host
	front   Suite
	run     *report.Run

	cards     []*gpu.Device
	lost      []bool // By card.
	states    []testState
	taskOf    map[int]int     // By the front end's index.
	gated     bool            // The suite has arrivals.
	confirmed chan<- struct{} // The Arrival.Confirmed that is still open, or nil.

	queue    *schedule.Queue
	pool     *pool
	doubts   confirmations
	inbox    chan func()
	began    time.Time
	running  int
	launches int             // Attempts so far. One that sees this change has had company.
	alone    bool            // A confirmation is running.
	left     int             // Tests with no final result.
	begun    map[string]bool // Fixtures that have something to clean up.
	faults   []error

	// Cleanups of fixtures run under ctx, and all other tests under testsCtx.
	ctx, testsCtx context.Context
	cancelTests   context.CancelFunc
}

// testState is what the dispatcher keeps of a test between its attempts.
type testState struct {
	index   int // In the front end's list.
	logPath string
	arrived bool // The front end has given its verdict, or gives none.
	company bool // One of the front end's processes ran beside another.

	attempts, retries, passes, moves int
	why                              string    // The reason for the next attempt.
	doubted                          doubtKind // The kind of its latest verdict that was confirmed.
}

func newDispatcher(w *workload, options *Options, host *execute.Host, cards []*gpu.Device, front Suite, indices []int, logs []string) *dispatcher {
	d := &dispatcher{
		workload: w, options: options, host: host, front: front, gated: front.Arrivals != nil, cards: cards, lost: make([]bool, len(cards)),
		taskOf: make(map[int]int, len(indices)), queue: w.plan.Queue(), pool: newPool(host, cards, w.machine, options),
		doubts: confirmations{limit: options.ConfirmLimit}, left: len(w.tests), begun: map[string]bool{},
		inbox: make(chan func(), 2*min(w.machine.Jobs, len(w.tests))),
	}
	if front.Starter == nil {
		d.front.Starter = processStarter{host}
	}
	for task, index := range indices {
		d.taskOf[index] = task
		d.states = append(d.states, testState{index: index, logPath: logs[task], arrived: front.Arrivals == nil})
	}
	return d
}

func (d *dispatcher) dispatch(ctx context.Context) error {
	d.ctx, d.began = ctx, time.Now()
	d.testsCtx, d.cancelTests = context.WithCancel(ctx)
	defer d.cancelTests()
	defer d.pool.closeIfIdle()
	d.run.Tests = make([]report.Result, len(d.tests))
	ticker := time.NewTicker(reconsiderEvery)
	defer ticker.Stop()
	for d.busy() {
		if ctx.Err() != nil {
			d.stop("interrupted")
		}
		if d.run.Stopped != "" {
			d.cancelArrivals("the run stopped before it started")
		}
		d.retireFailedCards()
		if !d.advance() && d.busy() {
			d.pool.closeIfIdle()
			d.receive(ticker.C)
		}
	}
	d.retireFailedCards()
	return errors.Join(d.faults...)
}

func (d *dispatcher) busy() bool { return d.left+d.running > 0 || d.front.Arrivals != nil }

func (d *dispatcher) now() float64 { return time.Since(d.began).Seconds() }

// advance starts what can start, and reports whether it did anything. Confirmations need an idle
// machine, so they wait until the queue has nothing more to give, and then run in a row. With
// --fail-fast the answer is wanted at once, so the queue waits for them instead.
func (d *dispatcher) advance() bool {
	if d.confirmed != nil && len(d.doubts.waiting)+d.running == 0 {
		close(d.confirmed)
		d.confirmed = nil
	}
	confirming := len(d.doubts.waiting) > 0 && (d.front.Arrivals == nil || d.confirmed != nil)
	holdQueue := d.alone || confirming && (d.options.FailFast || d.front.ConfirmAtOnce || d.doubts.underWay)
	if !holdQueue {
		if d.front.SelfLeased {
			d.queue.AdmitUnknown(d.machine.Jobs)
		} else {
			d.queue.AdmitUnknown(d.pool.room())
		}
		starts := d.queue.Next(d.now())
		for _, start := range starts {
			d.start(start)
		}
		if len(starts) > 0 {
			return true
		}
	}
	if d.running > 0 || !confirming {
		return false
	}
	d.pool.closeIfIdle()
	d.confirmNext()
	return true
}

// receive waits for news, and takes all that there is: tests that end together free room together.
func (d *dispatcher) receive(timeout <-chan time.Time) {
	select {
	case work := <-d.inbox:
		work()
	case arrival, open := <-d.front.Arrivals:
		d.arrive(arrival, open)
	case <-timeout:
	}
	for {
		select {
		case work := <-d.inbox:
			work()
		case arrival, open := <-d.front.Arrivals:
			d.arrive(arrival, open)
		default:
			return
		}
	}
}

func (d *dispatcher) start(start schedule.Start) {
	if d.gated {
		d.startTurn(start)
		return
	}
	if verdict, reason := d.obstacle(start.Task); verdict != "" {
		d.finishAs(start.Task, verdict, reason)
		return
	}
	test := &d.tests[start.Task]
	for _, fixture := range slices.Concat(test.Fixtures.Setup, test.Fixtures.Required) {
		d.begun[fixture] = true
	}
	d.launch(start, false)
}

// obstacle returns the verdict of a test that is due but must not run, or "".
func (d *dispatcher) obstacle(task int) (suite.Verdict, string) {
	test := &d.tests[task]
	switch {
	case test.Disabled:
		return suite.Disabled, ""
	case d.stoppedFor(test):
		if d.states[task].attempts > 0 {
			return suite.Canceled, "the run stopped before its next attempt"
		}
		return suite.Canceled, "the run stopped before it started"
	case d.lacksCards(task):
		return suite.Canceled, "too few of the job's cards still work"
	}
	// As in CTest, a setup that was skipped or disabled is no bar.
	failed := slices.DeleteFunc(slices.Clone(test.Requires), func(name string) bool {
		verdict := d.run.Tests[d.byName[name]].Verdict
		return verdict == suite.Passed || verdict == suite.Skipped || verdict == suite.Disabled
	})
	if len(failed) > 0 {
		return suite.NotRun, "its fixture was not set up by " + strings.Join(failed, ", ")
	}
	return "", ""
}

// stoppedFor reports whether the run has stopped for a test. Only an interrupt stops the cleanup of
// a fixture that is in use.
func (d *dispatcher) stoppedFor(test *suite.Test) bool {
	owesCleanup := slices.ContainsFunc(test.Fixtures.Cleanup, func(fixture string) bool { return d.begun[fixture] })
	return d.ctx.Err() != nil || d.run.Stopped != "" && !owesCleanup
}

// absorb makes an outcome the test's result so far.
func (d *dispatcher) absorb(task int, outcome Outcome) {
	if d.options.noCards {
		unmeasure(outcome.Records)
	}
	for i := range outcome.Records {
		outcome.Records[i].Filtered = outcome.Records[i].Filtered || d.options.PartialTests
	}
	result := &d.run.Tests[task]
	result.Verdict, result.Reason = outcome.Verdict, outcome.Reason
	result.Records = append(result.Records, outcome.Records...)
	if outcome.Log != "" {
		result.Log = outcome.Log
	}
}

func (d *dispatcher) finishAs(task int, verdict suite.Verdict, reason string) {
	d.absorb(task, Outcome{Verdict: verdict, Reason: reason})
	d.finish(task)
}

// finish makes the test's result final.
func (d *dispatcher) finish(task int) {
	result := &d.run.Tests[task]
	result.Name = d.tests[task].Name
	d.left--
	if !d.gated { // There, each process gives back its own room.
		d.queue.Done(task)
	}
	if result.Confirmation == report.Confirmed && result.Verdict.Failure() {
		d.doubts.upheld[d.states[task].doubted]++
	}
	if d.options.FailFast && result.Verdict.Failure() {
		d.stop("--fail-fast after " + result.Name)
	}
	if result.Verdict != suite.Canceled || d.states[task].attempts > 0 {
		d.options.Finished(*result)
	}
	if d.front.Finished != nil {
		d.front.Finished(d.states[task].index, *result)
	}
}

func (d *dispatcher) stop(reason string) {
	if d.run.Stopped == "" {
		d.run.Stopped = reason
		d.cancelTests()
	}
}
