package runner

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// Session holds the settings of one use of `gpuci test` or gpuci-runner.
type Session struct {
	Source suite.Source
	// RulesFile, if set, gives tests their rules. With Learning, it overrules the cache.
	RulesFile   string
	Learning    *Learning // Nil for gpuci-runner, which learns nothing.
	Shard       Shard
	RerunFailed bool

	Options  Options // Known, LogDir and the callbacks are filled in.
	Execute  execute.Options
	Outputs  Outputs
	Disabled bool // gpuci is turned off: tests run one at a time, with no lease and no measurement.
	JSON     bool // Standard output gets JSON instead of a summary.

	DryRun bool          // Predict the run, and start no test.
	Cards  cli.CardSizes // For a dry run; empty for this machine's.

	Stdout, Stderr io.Writer
}

// Run runs the tests of the source. Its error asks for the command's exit status.
func (s *Session) Run(ctx context.Context) error {
	engine, err := s.Open(ctx)
	if err != nil {
		return err
	}
	defer engine.Close()
	if !s.Disabled {
		s.Source.Reserve = ReserveForListing(engine.Host, func(text string) { s.note("%s", text) })
	}
	tests, err := s.Source.List(ctx)
	if err != nil {
		return err
	}
	for _, warning := range s.Source.Warnings {
		s.note("warning: %s", warning)
	}
	return ExitError(engine.Run(ctx, Suite{Name: s.Source.String(), Tests: tests, Complete: true}))
}

// ReserveForListing returns a suite.Source.Reserve that holds all of a host's cards, if it has any.
func ReserveForListing(host *execute.Host, note func(string)) func(context.Context, []string) ([]string, func(), error) {
	return func(ctx context.Context, base []string) ([]string, func(), error) {
		cards, _ := host.UsableCards() // If there are none, the tests that need one will say so.
		if len(cards) == 0 {
			return base, func() {}, nil
		}
		const name = "pytest's collection"
		hold, err := host.Hold(ctx, execute.Test{Name: name, Cards: cards, Notify: func(e execute.Event) { note(name + ": " + e.Message) }})
		if errors.Is(err, gpu.ErrLost) { // The next try leaves that card out.
			return ReserveForListing(host, note)(ctx, base)
		}
		if err != nil {
			return nil, nil, exit.With(exit.NoAnswer, err)
		}
		return hold.Environment(base, cards), hold.Release, nil
	}
}

// ExitError turns what Engine.Run returned into the error that asks for the command's exit status.
func ExitError(run *report.Run, err error) error {
	switch {
	case run == nil:
		return err
	case err != nil:
		return exit.With(exit.NoAnswer, err)
	case len(run.Failures()) > 0:
		return exit.Silently(exit.No)
	case run.Count(suite.Canceled)+run.Count(suite.Errored) > 0:
		return exit.Silently(exit.NoAnswer)
	}
	return nil
}

func (s *Session) print(value any, summary string) (err error) {
	text := []byte(summary)
	if s.JSON {
		if text, err = document.Marshal(value); err != nil {
			return err
		}
	}
	_, err = s.Stdout.Write(text)
	return err
}

func (s *Session) note(format string, args ...any) {
	_, _ = fmt.Fprintf(s.Stderr, format+"\n", args...)
}
