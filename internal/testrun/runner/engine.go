package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/cache"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Engine is an open session. It runs one suite.
type Engine struct {
	Host *execute.Host
	// Cards are the job's working cards, in a session that learns. There are none on a machine with no
	// GPU, or when gpuci is turned off.
	Cards []*gpu.Device
	// Written says, after Run, where the result files are.
	Written string

	session *Session
	options Options
	files   *Outputs      // Nil for a dry run.
	rules   *rules.Set    // Nil without a rules file.
	shard   *report.Shard // Nil unless the selected tests are one whole shard.
	dryRun  cardSet       // The cards of a dry run that learns.

	cache    *cache.Cache // Nil unless the session learns.
	recalled *cache.Known
	names    []string // The tests that were recalled.
}

// Open reads the rules, finds the cards and the cache, and removes an earlier run's result files, so
// that they cannot be taken for this one's. Close the engine when the suite has run.
func (s *Session) Open(ctx context.Context) (*Engine, error) {
	// A reader that leaves, as `| head` does, must not end the run before its results are written.
	// Ignoring the signal would pass that on to the tests; catching it does not.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	e := &Engine{session: s, options: s.Options}
	if s.Disabled {
		e.options.noCards, e.options.Jobs, e.options.Confirm = true, 1, false
		s.Execute.HideGPU = false
	}
	e.Host, e.options.hidesCards = execute.Open(s.Execute), s.Execute.HideGPU
	if err := e.open(ctx); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Engine) open(ctx context.Context) (err error) {
	s := e.session
	if s.RulesFile != "" {
		if e.rules, err = rules.Load(s.RulesFile); err != nil {
			return err
		}
	}
	if s.Learning != nil {
		if e.cache, err = s.openCache(); err != nil {
			return err
		}
	}
	if !s.DryRun {
		if e.files, err = s.Outputs.open(s.Shard, s.Learning == nil && e.rules == nil && !s.Disabled); err != nil {
			return err
		}
	}
	switch {
	case s.Learning == nil && !s.DryRun && !s.Disabled:
		go func() { _, _ = e.Host.UsableCards() }() // The driver loads while the tests are listed.
	case s.Learning == nil:
	case s.DryRun:
		e.dryRun, err = e.cardsToPredictFor()
	case !s.Disabled:
		err = e.findCards(ctx)
	}
	return err
}

// Close ends the processes that fixtures have left.
func (e *Engine) Close() { e.Host.Close() }

// Jobs returns how many tests run at once, at most.
func (e *Engine) Jobs() int { return e.options.machine(nil).Jobs }

// Run runs the selected tests, learns from them, and writes the result files and the summary. It does
// so after an interrupt too. The error is a fault of the machine or of the request; see ExitError. A
// dry run prints its prediction, and returns no run.
func (e *Engine) Run(ctx context.Context, front Suite) (*report.Run, error) {
	s := e.session
	chosen := wholeSuite(front.Tests)
	if !front.Selected {
		part, err := e.Select(front.Tests)
		if err != nil {
			return nil, err
		}
		chosen.narrow(part)
	}
	if e.options.Known = front.Known; front.Known == nil {
		e.options.Known = e.Known
	}
	e.options.PartialTests = front.Starter == nil && s.Source.Partial()
	e.options.Jobs = cmp.Or(front.Jobs, e.options.Jobs)
	if s.DryRun {
		return nil, e.predict(front.Name, chosen.tests)
	}
	if !front.Quiet {
		e.announce(chosen.tests)
	}
	run, fault := e.runTests(ctx, front, chosen)
	if run == nil {
		return nil, fault
	}
	run.Source, run.Shard = front.Name, e.shard
	if front.Expand != nil {
		var results []report.Result
		for task, batch := range run.Tests {
			results = append(results, front.Expand(chosen.indices[task], batch)...)
		}
		run.Tests = results
	}
	if run.Tests = append(run.Tests, front.Unplanned...); run.Shard != nil {
		run.Shard.Tests += len(front.Unplanned)
	}
	filtered := !front.Complete || s.Source.Filtered() || e.options.PartialTests
	e.learn(run, front.Extra, filtered)
	written, writeErr := e.files.write(run, filtered)
	var printErr error
	if e.Written = written; !front.Quiet || front.Summary {
		printErr = s.print(run, run.Summary())
		s.note("%s", written)
	}
	return run, errors.Join(fault, writeErr, printErr)
}

func (e *Engine) runTests(ctx context.Context, front Suite, chosen selection) (*report.Run, error) {
	s := e.session
	lines, failures := s.Stderr, s.Stdout
	switch {
	case front.Quiet:
		lines, failures = io.Discard, io.Discard
	case s.JSON:
		failures = s.Stderr
	}
	progress := report.NewProgress(lines, failures, len(chosen.tests))
	defer progress.Close()
	options := e.options
	options.LogDir, options.Started, options.Note = e.files.logDir(), progress.Started, progress.Note
	options.Finished = func(result report.Result) {
		if front.Expand == nil { // A batch's records are no test's.
			e.files.saveRecords(result.Records)
		}
		progress.Finished(result)
	}
	switch {
	case s.Disabled:
		options.Note = nil
	case front.Quiet:
		options.Note = front.Note
	}
	return run(ctx, e.Host, front, chosen, options)
}
