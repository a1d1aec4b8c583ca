package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// reconsiderEvery is how often the queue is asked again while no test ends.
const reconsiderEvery = 250 * time.Millisecond

// dispatcher starts tests as the queue releases them. Its state belongs to the goroutine of
// dispatch; the tests' goroutines send it work through inbox.
type dispatcher struct {
	*workload
	options *Options
	host    *execute.Host
	cards   []*gpu.Device
	logs    *logFolder
	run     *report.Run

	queue   *schedule.Queue
	inbox   chan func()
	running int
	begun   map[string]bool // Fixtures that have something to clean up.
	fault   error

	// cancelTests stops the running tests, but for the cleanups.
	cancelTests context.CancelFunc
}

func (d *dispatcher) dispatch(ctx context.Context) error {
	testsCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	d.cancelTests, d.queue, d.begun = cancel, d.plan.Queue(), map[string]bool{}
	d.inbox = make(chan func(), 2*min(d.machine.Jobs, len(d.tests)))
	d.run.Tests = make([]report.Result, len(d.tests))
	ticker := time.NewTicker(reconsiderEvery)
	defer ticker.Stop()
	for began := time.Now(); ; {
		if ctx.Err() != nil {
			d.stop("interrupted")
		}
		starts := d.queue.Next(time.Since(began).Seconds())
		for _, start := range starts {
			d.start(ctx, testsCtx, start)
		}
		switch {
		case len(starts) > 0: // Some may have ended without running.
		case d.running == 0:
			return d.fault
		default:
			d.receive(ticker.C)
		}
	}
}

// receive waits for news, and takes all that there is: tests that end together free room together.
func (d *dispatcher) receive(timeout <-chan time.Time) {
	select {
	case work := <-d.inbox:
		work()
	case <-timeout:
	}
	for len(d.inbox) > 0 {
		(<-d.inbox)()
	}
}

func (d *dispatcher) start(ctx, testsCtx context.Context, start schedule.Start) {
	test := &d.tests[start.Task]
	if len(test.Fixtures.Cleanup) == 0 {
		ctx = testsCtx
	}
	if verdict, reason := d.obstacle(ctx, test); verdict != "" {
		d.finish(start.Task, report.Result{Name: test.Name, Verdict: verdict, Reason: reason}, nil)
		return
	}
	for _, fixture := range slices.Concat(test.Fixtures.Setup, test.Fixtures.Required) {
		d.begun[fixture] = true
	}
	j := &job{
		test: test, need: d.needOf(start.Task, start.Cards), logPath: d.logs.paths[start.Task],
		timeout: test.TimeLimit(d.options.Timeout),
		started: func() { d.inbox <- func() { d.options.Started(test.Name) } },
		note:    func(text string) { d.inbox <- func() { d.options.Note(test.Name + ": " + text) } },
	}
	for _, card := range start.Cards {
		j.cards = append(j.cards, d.cards[card])
	}
	d.running++
	go func() {
		result, fault := j.run(ctx, d.host)
		d.inbox <- func() {
			d.running--
			d.finish(start.Task, result, fault)
		}
	}()
}

// obstacle returns the verdict of a test that is due but must not run, or "".
func (d *dispatcher) obstacle(ctx context.Context, test *suite.Test) (suite.Verdict, string) {
	owesCleanup := slices.ContainsFunc(test.Fixtures.Cleanup, func(fixture string) bool { return d.begun[fixture] })
	switch {
	case test.Disabled:
		return suite.Disabled, ""
	case ctx.Err() != nil || d.run.Stopped != "" && !owesCleanup:
		return suite.Canceled, "the run stopped before it started"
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

func (d *dispatcher) finish(task int, result report.Result, fault error) {
	if d.options.unmanaged {
		unmeasure(result.Records)
	}
	d.run.Tests[task] = result
	d.queue.Done(task)
	switch {
	case fault != nil && d.fault == nil:
		d.fault = fmt.Errorf("%s: %w", result.Name, fault)
		d.stop(fault.Error())
	case d.options.FailFast && result.Verdict.Failure():
		d.stop("--fail-fast after " + result.Name)
	}
	if result.Verdict != suite.Canceled || result.Log != "" {
		d.options.Finished(result)
	}
}

func (d *dispatcher) stop(reason string) {
	if d.run.Stopped == "" {
		d.run.Stopped = reason
		d.cancelTests()
	}
}

// unmeasure keeps the times of runs that had no lease, and so say nothing about the cards.
func unmeasure(records []record.Record) {
	for i := range records {
		records[i].Cards, records[i].Method, records[i].Distrust = []record.Card{}, record.Unmeasured, "gpuci was turned off"
	}
}
