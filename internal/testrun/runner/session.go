package runner

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// Session is one use of gpuci-runner: from a source and a rules file to reports and an exit status.
type Session struct {
	Source    suite.Source
	RulesFile string
	Shard     Shard
	Options   Options // Rule, LogDir and the callbacks are filled in.
	Execute   execute.Options
	Outputs   Outputs
	Disabled  bool // gpuci is turned off: tests run one at a time, with no lease and no measurement.
	JSON      bool // Standard output gets JSON instead of a summary.

	Cards CardSizes // For a dry run; empty for this machine's.

	Stdout, Stderr io.Writer

	rules *rules.Set
}

// Run runs the suite. Its error asks for the command's exit status.
func (s *Session) Run(ctx context.Context) error {
	tests, err := s.load(ctx)
	if err != nil {
		return err
	}
	files, err := s.Outputs.open(s.Shard, s.rules == nil && !s.Disabled)
	if err != nil {
		return err
	}
	s.explainMissingRules(tests)
	run, fault := s.runTests(ctx, tests, files)
	if run == nil {
		return fault
	}
	run.Source = s.Source.String()
	written, writeErr := files.write(run)
	printErr := s.print(run, run.Summary())
	s.note("%s", written)
	switch err := errors.Join(fault, writeErr, printErr); {
	case err != nil:
		return exit.With(exit.NoAnswer, err)
	case len(run.Failures()) > 0:
		return exit.Silently(exit.No)
	case run.Count(suite.Canceled) > 0:
		return exit.Silently(exit.NoAnswer)
	}
	return nil
}

func (s *Session) runTests(ctx context.Context, tests []suite.Test, files *Outputs) (*report.Run, error) {
	failures := s.Stdout
	if s.JSON {
		failures = s.Stderr
	}
	progress := report.NewProgress(s.Stderr, failures, len(tests))
	defer progress.Close()
	options := s.Options
	options.LogDir, options.Started, options.Note = files.logDir(), progress.Started, progress.Note
	options.Finished = func(result report.Result) {
		files.saveRecords(result.Records)
		progress.Finished(result)
	}
	if s.Disabled {
		options.unmanaged, options.Jobs, options.Note = true, 1, nil
		s.Execute.HideGPU = false
	}
	host := execute.Open(s.Execute)
	defer host.Close()
	return Run(ctx, host, tests, options)
}

// DryRun predicts the run. It needs no GPU, and starts no test.
func (s *Session) DryRun(ctx context.Context) error {
	tests, err := s.load(ctx)
	if err != nil {
		return err
	}
	cards, err := s.cardsToPredictFor()
	if err != nil {
		return err
	}
	prediction := predict(tests, &s.Options, cards)
	prediction.Source = s.Source.String()
	for _, warning := range prediction.Warnings {
		s.note("warning: %s", warning)
	}
	if s.Outputs.HTML != "" {
		if err := render(s.Outputs.HTML, prediction.HTML); err != nil {
			return err
		}
	}
	return s.print(prediction, prediction.Summary())
}

// cardsToPredictFor returns the cards that the user named, or else this machine's, or else one like
// the card that the rules were made for.
func (s *Session) cardsToPredictFor() (cardSet, error) {
	if len(s.Cards) == 0 {
		host := execute.Open(s.Execute)
		defer host.Close()
		if cards, err := jobCards(host); err == nil {
			return cards, nil
		}
		if s.cardMiB() == 0 {
			return cardSet{}, exit.Usagef("no GPU was found here: say which cards to predict for, such as --device-memory 2x16GiB")
		}
		s.note("No GPU was found here, so this is for one card like that of the rules; --device-memory names others.")
		s.Cards = CardSizes{s.cardMiB()}
	}
	return s.Cards.imagine(), nil
}

// load reads the rules and lists the shard's tests.
func (s *Session) load(ctx context.Context) (tests []suite.Test, err error) {
	if s.RulesFile != "" {
		if s.rules, err = rules.Load(s.RulesFile); err != nil {
			return nil, err
		}
	}
	s.Options.Rule = s.rules.Lookup
	if tests, err = s.Source.List(ctx); err != nil {
		return nil, err
	}
	for _, warning := range s.Source.Warnings {
		s.note("warning: %s", warning)
	}
	if tests = s.Shard.of(tests, &s.Options, s.cardMiB()); len(tests) == 0 {
		return nil, exit.Usagef("--shard %s: no tests were selected: the suite is too small for so many shards", &s.Shard)
	}
	return tests, nil
}

func (s *Session) cardMiB() int64 {
	if s.rules == nil {
		return 0
	}
	return s.rules.CardMemoryMiB
}

func (s *Session) explainMissingRules(tests []suite.Test) {
	var missing []string
	for i := range tests {
		if _, known := s.rules.Lookup(tests[i].Name); !known && !tests[i].Disabled {
			missing = append(missing, tests[i].Name)
		}
	}
	switch {
	case s.Disabled:
		s.note("%s is set, so tests run one at a time and reserve no card.", execute.DisableVariable)
	case s.rules == nil:
		s.note("There are no --rules, so each test has the cards to itself and is measured.")
	case len(missing) > 0:
		s.note("Not in %s, so run exclusively: %s", s.RulesFile, someOf(missing))
	}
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
