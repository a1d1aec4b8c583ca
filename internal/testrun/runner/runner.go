// Package runner runs a whole suite on the job's cards, in the order that package schedule plans.
//
// The plan only decides when to ask: every test still takes its lease through package execute, so
// a run is safe beside other jobs. The suite's own terms (dependencies, fixtures, locks) are kept.
// Run is the engine, which the profiler uses too; Session is the gpuci-runner command around it.
package runner

import (
	"context"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// Options say how to run a suite. Only LogDir must be set.
type Options struct {
	// Rule gives a test's rule and whether it has one, as rules.Set.Lookup does. Paddle's labels
	// are applied on top of it.
	Rule func(name string) (rules.Rule, bool)
	// UnmeasuredGPUs is how many cards a test with no rule gets; 0 for all.
	UnmeasuredGPUs int

	// Limits on what runs at once; 0 takes this machine's.
	Jobs          int
	CPUs          float64
	HostMemoryMiB int64

	Timeout  time.Duration // For tests that set none; 0 for no limit.
	FailFast bool          // The first failure cancels the rest, all but fixtures' cleanups.
	LogDir   string        // Gets one log for each test.

	// The callbacks are made one at a time. Finished is not called for a test that was canceled
	// before it was due.
	Started  func(name string)
	Finished func(report.Result)
	Note     func(line string) // Warnings, retries and long waits.

	unmanaged bool // gpuci is turned off: no test is given, or waits for, a card.
}

// Run runs the tests and returns a result for each, in their order. If ctx ends, running tests are
// stopped and the rest are canceled, with no error. An error is a fault of the machine; the run is
// nil only if that was found before any test started.
func Run(ctx context.Context, host *execute.Host, tests []suite.Test, options Options) (*report.Run, error) {
	start := time.Now()
	options = options.withDefaults()
	needs := options.needsOf(tests)
	cards, err := options.cardsFor(ctx, host, needs)
	if err != nil {
		return nil, err
	}
	logs, err := newLogFolder(options.LogDir, tests)
	if err != nil {
		return nil, err
	}
	w := newWorkload(tests, needs, &options, cards.planned)
	d := &dispatcher{workload: w, options: &options, host: host, cards: cards.real, logs: logs}
	d.run = report.NewRun(w.describe(cards.described), start)
	d.run.Warnings = w.warnings()
	for _, warning := range d.run.Warnings {
		options.Note("warning: " + warning)
	}
	err = d.dispatch(ctx)
	d.run.Seconds = report.Round(time.Since(start).Seconds())
	d.run.Estimate = w.hindsight(d.run.Tests)
	return d.run, err
}

func (o Options) withDefaults() Options {
	if o.Rule == nil {
		o.Rule = (*rules.Set)(nil).Lookup
	}
	if o.Started == nil {
		o.Started = func(string) {}
	}
	if o.Finished == nil {
		o.Finished = func(report.Result) {}
	}
	if o.Note == nil {
		o.Note = func(string) {}
	}
	return o
}
