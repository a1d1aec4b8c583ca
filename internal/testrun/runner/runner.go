// Package runner is the engine that runs a suite on shared GPUs:
//
//	tests -> rules -> order -> lease -> start -> verdict -> record
//
// Package schedule decides the order, and package execute takes the leases and measures. This
// package drives them, decides which verdicts need another attempt, and writes the results. Front
// ends differ only in their Starter: a child process by default, a warm worker for pytest, and a
// gate for Bazel.
//
// Run is the bare loop. A Session adds what a command needs around it: rules or a cache, shards,
// progress, result files and an exit status.
package runner

import (
	"context"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// DefaultConfirmLimit is the default of Options.ConfirmLimit.
const DefaultConfirmLimit = 5

// Known is what a run knows of a test before it starts.
type Known struct {
	// Rule is what the test needs. Unless it was Measured, only the rule's expectations count.
	Rule     rules.Rule
	Measured bool
	Failed   bool // It failed in its latest run, so it goes first.
	Skips    bool // It skipped itself although it had all the cards.
	Alone    bool // It keeps passing only alone, so not even a cpu test runs beside it.
}

// Options configure Run. The zero value runs each test exclusively, once.
type Options struct {
	// Known says what is known of a test. Paddle's labels are applied on top of its rule.
	Known func(name string) Known
	// UnmeasuredGPUs is how many cards a test with no rule gets; 0 for all.
	UnmeasuredGPUs int
	// ShareUnmeasured runs tests with no rule beside each other, if the driver can tell them apart.
	ShareUnmeasured bool

	// Limits on what runs at once; 0 takes this machine's.
	Jobs          int
	CPUs          float64
	HostMemoryMiB int64

	// Confirm runs a test once more, alone on all the cards, if sharing may have caused its failure
	// or its skip. ConfirmLimit bounds the cost of that; see confirmations.
	Confirm      bool
	ConfirmLimit int
	Retries      int // How many more attempts a failed test gets.
	Repeat       int // How many times a test must pass; 0 counts as 1.

	// PartialTests says that pytest selects among a file's tests, so the file's figures must not shrink.
	PartialTests bool

	Timeout  time.Duration // For tests that set none; 0 for no limit.
	FailFast bool          // The first failure cancels the rest, all but fixtures' cleanups.
	LogDir   string        // Gets one log for each test.

	// The callbacks are made one at a time. Finished gets a test's final result, unless the test was
	// canceled before it was due.
	Started  func(name string)
	Finished func(report.Result)
	Note     func(line string) // Warnings, retries and long waits.

	noCards    bool // No test is given, or waits for, a card.
	hidesCards bool // Tests of the cpu group see no card.

	poolTurn time.Duration // If set, it replaces the constant of that name.
}

// Run runs the tests as child processes, and returns a result for each, in their order. If ctx ends,
// running tests are stopped and the rest are canceled, with no error. An error is a fault of the
// machine; the run is nil only if that was found before any test started.
func Run(ctx context.Context, host *execute.Host, tests []suite.Test, options Options) (*report.Run, error) {
	return run(ctx, host, Suite{Tests: tests}, wholeSuite(tests), options)
}

func run(ctx context.Context, host *execute.Host, front Suite, chosen selection, options Options) (*report.Run, error) {
	start := time.Now()
	options = options.withDefaults()
	needs := options.needsOf(chosen.tests)
	cards, err := options.cardsFor(ctx, host, needs)
	if err != nil {
		return nil, err
	}
	logs, err := logPaths(options.LogDir, chosen.tests)
	if err != nil {
		return nil, err
	}
	w := newWorkload(chosen.tests, needs, &options, cards.planned, front.Arrivals != nil)
	d := newDispatcher(w, &options, host, cards.real, front, chosen.indices, logs)
	d.run = report.NewRun(w.describe(cards.described), start)
	d.run.Warnings, d.run.Stopped = w.warnings(), front.Stopped
	for _, warning := range d.run.Warnings {
		options.Note("warning: " + warning)
	}
	err = d.dispatch(ctx)
	d.run.Seconds = report.Round(time.Since(start).Seconds())
	d.run.Estimate = w.hindsight(d.run.Tests)
	return d.run, err
}

func (o Options) withDefaults() Options {
	if o.Known == nil {
		o.Known = knownFrom(nil)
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
	if o.ConfirmLimit == 0 {
		o.ConfirmLimit = DefaultConfirmLimit
	}
	return o
}

// knownFrom looks tests up in a set of rules, which may be nil.
func knownFrom(set *rules.Set) func(string) Known {
	return func(name string) Known {
		rule, measured := set.Lookup(name)
		return Known{Rule: rule, Measured: measured}
	}
}
