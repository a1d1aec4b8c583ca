package profiler

import (
	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/collect"
	"github.com/gpuci/gpuci/internal/testrun/drift"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

type driftOptions struct {
	profile, rules, tests string
	json, check           bool
}

func newDriftCommand() *cobra.Command {
	var options driftOptions
	command := &cobra.Command{
		Use:   "drift SOURCE...",
		Short: "List the tests whose rules no longer fit",
		Long: `Lists the tests that overran their budget, cpu tests that touched a GPU, tests that used a card which they
were not given, tests that skipped themselves with too few cards, tests that reserve far too much, and tests
that are gone. The sources are records, as for merge. No file is changed.`,
		Example: `  gpuci-profiler drift bazel-testlogs
  gpuci-profiler drift bazel-testlogs --tests <(bazel query 'tests(//...)') --check`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return reportDrift(command, options, args) },
	}
	flags := command.Flags()
	flags.StringVar(&options.profile, "profile", defaultProfile, "the profile `FILE`")
	flags.StringVar(&options.rules, "rules", "", "also compare tests that ran exclusively with their JSON rules in `FILE`")
	flags.StringVar(&options.tests, "tests", "", "read the suite's tests from `FILE`, one a line (default: those that left a record)")
	flags.BoolVar(&options.json, "json", false, "print JSON")
	flags.BoolVar(&options.check, "check", false, "exit with 1 if anything has drifted")
	return command
}

func reportDrift(command *cobra.Command, options driftOptions, sources []string) error {
	evidence, err := options.load(sources)
	if err != nil {
		return err
	}
	findings, write := drift.Find(evidence), drift.Write
	if options.json {
		write = drift.WriteJSON
	}
	if err := write(command.OutOrStdout(), findings); err != nil {
		return err
	}
	switch {
	case len(findings) == 0:
		cli.Say(command, "nothing has drifted")
	case options.check:
		return exit.Silently(exit.No)
	}
	return nil
}

func (o driftOptions) load(sources []string) (e drift.Evidence, err error) {
	if e.Profile, err = profile.Load(o.profile); err != nil {
		return e, err
	}
	if o.rules != "" {
		if e.Rules, err = rules.Load(o.rules); err != nil {
			return e, err
		}
	}
	if e.Suite, err = loadSuite(o.tests); err != nil {
		return e, err
	}
	if e.Suite != nil {
		if err := rulegen.CheckTestList(o.tests, e.Suite, e.Profile); err != nil {
			return e, err
		}
	}
	if e.Records, err = collect.Records(sources...); err == nil && len(e.Records) == 0 {
		err = noRecords(sources)
	}
	return e, err
}
