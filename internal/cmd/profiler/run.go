package profiler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/profiler"
)

const maxRuns = 1000

type runOptions struct {
	source                  sourceFlags
	runs                    int
	output                  string
	onlyNew, prune, restart bool
}

func newRunCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "run (--bazel PATTERN | --ctest DIR | --pytest PATH | --commands FILE) [flags] [-- ARGUMENTS]",
		Short: "Measure a suite",
		Long: `Runs each test several times with no neighbour: first with every card visible, then on only those it
uses. The results replace those tests' entries in the profile. After an interruption, the same command
resumes. Arguments after -- go to bazel test or to pytest.`,
		Example: `  gpuci-profiler run --bazel //nn/... -- --config=cuda
  gpuci-profiler run --ctest build -L gpu
  gpuci-profiler run --pytest tests --per-test --only-new
  gpuci-profiler run --commands tests.txt --runs 3 --gpus 1`,
		DisableFlagsInUseLine: true,
		RunE:                  func(command *cobra.Command, args []string) error { return run(command, &options, args) },
	}
	flags := command.Flags()
	options.source.addFlags(flags)
	flags.IntVar(&options.runs, "runs", 5, "run each test `N` times")
	flags.StringVar(&options.output, "output", defaultProfile, outputHelp)
	flags.BoolVar(&options.onlyNew, "only-new", false, "measure only the tests that the profile lacks")
	flags.BoolVar(&options.prune, "prune", false, "remove the profile's tests that are not among those selected")
	flags.BoolVar(&options.restart, "restart", false, "start afresh instead of resuming an interrupted run")
	return command
}

func run(command *cobra.Command, options *runOptions, args []string) error {
	switch {
	case options.runs < 1 || options.runs > maxRuns:
		return exit.Usagef("--runs must be from 1 to %d", maxRuns)
	case options.output == "":
		return exit.Usagef("--output needs a file name")
	}
	if err := options.source.check(command, args); err != nil {
		return err
	}
	old, err := profile.LoadOrNew(options.output)
	if err != nil {
		return err
	}
	source, err := options.source.open(command)
	if err != nil {
		return err
	}
	defer source.close()
	session := &profiler.Session{Source: source, Runs: options.runs, Cards: options.source.gpus, Progress: command.ErrOrStderr()}
	if session.Journal, err = options.openJournal(source); err != nil {
		return err
	}
	defer session.Journal.Close()

	chosen := options.choose(source.tests, old)
	measured, err := session.Measure(command.Context(), chosen)
	if command.Context().Err() != nil {
		return errors.New("interrupted: the profile is unchanged, and the same command resumes")
	}
	if err != nil {
		return err
	}
	if err := options.save(command, measured, source.tests); err != nil {
		return err
	}
	if err := session.Journal.Forget(chosen); err != nil {
		return err
	}
	return conclude(command, measured)
}

func (o *runOptions) openJournal(source *openSource) (*profiler.Journal, error) {
	if !isFile(o.output) {
		return nil, nil
	}
	journal, err := profiler.OpenJournal(o.output+".journal", source.description)
	if err == nil && o.restart {
		err = journal.Forget(source.tests)
	}
	return journal, err
}

func (o *runOptions) choose(tests []profiler.Test, old *profile.Profile) []profiler.Test {
	return slices.DeleteFunc(slices.Clone(tests), func(test profiler.Test) bool {
		_, known := old.Tests[test.Name]
		return o.onlyNew && known
	})
}

func (o *runOptions) save(command *cobra.Command, measured *profile.Profile, suite []profiler.Test) error {
	var changes profiler.Changes
	err := updateProfile(command, o.output, func(p *profile.Profile) error {
		changes = profiler.Replace(p, measured, profiler.Names(suite), o.prune)
		return nil
	})
	if err == nil {
		command.PrintErr(profiler.Machines(measured))
		cli.Say(command, "%s: %s", o.output, changes)
	}
	return err
}

// conclude names the tests that will stay exclusive.
func conclude(command *cobra.Command, measured *profile.Profile) error {
	failed := 0
	for _, name := range measured.Names() {
		switch test := measured.Tests[name]; {
		case test.Failure != "":
			failed++
			cli.Say(command, "%s failed: %s", phrase.Printable(name), phrase.Printable(test.Failure))
		case test.PeakMiB == nil:
			cli.Say(command, "warning: the peak of %s is unknown: %s", phrase.Printable(name), test.Unknown)
		}
	}
	if failed > 0 {
		return exit.With(exit.No, fmt.Errorf("%d of %d tests failed; they stay exclusive", failed, len(measured.Tests)))
	}
	return nil
}
