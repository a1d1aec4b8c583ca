package profiler

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/collect"
	"github.com/gpuci/gpuci/internal/testrun/drift"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/profiler"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
)

type mergeOptions struct {
	profile, output, tests string
}

func newMergeCommand() *cobra.Command {
	var options mergeOptions
	command := &cobra.Command{
		Use:   "merge SOURCE...",
		Short: "Add the measurements of ordinary runs to the profile",
		Long: `Adds measurements to the profile, and prints the drift that they show. A source is a folder such as
bazel-testlogs, a zip of one, a record, the runner's results.json, another profile, or Paddle's
ut_mem_map.json. Merging a source again changes nothing.`,
		Example: `  gpuci-profiler merge bazel-testlogs
  gpuci-profiler merge job1.zip job2.zip --tests all_tests.txt
  gpuci-profiler merge build/ut_mem_map.json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return merge(command, options, args) },
	}
	flags := command.Flags()
	flags.StringVar(&options.profile, "profile", "", "the profile `FILE` to start from (default: --output, or "+defaultProfile+")")
	flags.StringVar(&options.output, "output", "", "write the result to `FILE`, or - for standard output (default: --profile)")
	flags.StringVar(&options.tests, "tests", "", "keep only the tests in `FILE`, one name a line")
	return command
}

func merge(command *cobra.Command, options mergeOptions, sources []string) error {
	output := cmp.Or(options.output, options.profile, defaultProfile)
	suite, err := loadSuite(options.tests)
	if err != nil {
		return err
	}
	found, err := collect.Read(sources...)
	if err != nil {
		return err
	}
	if found.Empty() {
		return noRecords(sources)
	}
	changes, err := options.update(command, output, found, suite)
	if err != nil {
		return err
	}
	cli.Say(command, "%s: merged %s; %s", output, found, changes)
	if !isFile(output) {
		return nil // the profile has standard output to itself
	}
	return drift.Write(command.OutOrStdout(), drift.Find(drift.Evidence{Profile: profile.New(), Records: found.Records}))
}

func (o mergeOptions) update(command *cobra.Command, output string, found *collect.Measurements, suite []string) (changes profiler.Changes, err error) {
	var base *profile.Profile
	if o.profile != "" && !sameFile(o.profile, output) {
		if base, err = profile.Load(o.profile); err != nil {
			return changes, err
		}
	}
	if base == nil && suite == nil && output != standardOutput {
		err = profile.UpdateSome(output, found.Names(), func(p *profile.Profile, others int) {
			changes = profiler.Track(p, func() { found.AddTo(p) }).WithUntouched(others)
		})
		return changes, err
	}
	err = updateProfile(command, output, func(p *profile.Profile) (err error) {
		*p = *cmp.Or(base, p)
		changes = profiler.Track(p, func() {
			found.AddTo(p)
			if suite != nil {
				err = rulegen.CheckTestList(o.tests, suite, p)
				profiler.Prune(p, suite)
			}
		})
		return err
	})
	return changes, err
}

// sameFile reports whether two paths name one file. A profile that is updated in place must be read under its lock.
func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(first, second)
}

// loadSuite returns nil if no file is named.
func loadSuite(path string) ([]string, error) {
	if path == "" {
		return nil, nil
	}
	return rulegen.LoadTestList(path)
}

func noRecords(sources []string) error {
	return exit.Usagef("%s: no measurement records; did the tests run under gpuci-wrapper, and were their undeclared outputs kept?", strings.Join(sources, ", "))
}
