// Package runner holds the flags and the wiring of gpuci-runner.
package runner

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
)

// Main runs gpuci-runner with its arguments and returns the exit status.
func Main(args []string) int {
	return cli.Run(NewCommand(), args)
}

// NewCommand returns the command, with its flags and subcommands.
func NewCommand() *cobra.Command {
	var f Flags
	command := &cobra.Command{
		Use:   "gpuci-runner (--ctest DIR | --pytest PATH | --commands FILE) [flags] [-- ARGUMENTS]",
		Short: "Run a test suite on shared GPUs, close to the shortest possible time",
		Long: `Run a test suite on shared GPUs, close to the shortest possible time.

Tests are packed onto the cards by the budgets and durations in --rules. With no rules each test has
the cards to itself, and a first gpu_profile.json is written. Logs, JUnit XML, JSON and an HTML
timeline go to gpuci-results, after Ctrl-C too.

Exit status: 0 all well, 1 tests failed, 2 bad usage or no tests, 3 interrupted or no usable GPU.`,
		Example: `  gpuci-runner --ctest build --rules gpu_rules.json
  gpuci-runner --pytest tests --rules gpu_rules.json --shard 1/4 -- -m "not slow"
  gpuci-runner --commands tests.txt --rules gpu_rules.json --dry-run --cards 2x40GiB
  gpuci-runner report bazel-testlogs`,
		DisableFlagsInUseLine: true,
		Args:                  OnlyAfterDashes,
		RunE: func(command *cobra.Command, args []string) error {
			session, err := f.Session(command, args)
			if err != nil {
				return err
			}
			return session.Run(command.Context())
		},
	}
	f.Register(command.Flags(), false)
	command.Flags().StringVar(&f.session.Outputs.Profile, "profile", "", "add the run's measurements to the profile `FILE`")
	command.AddCommand(NewReportCommand())
	return command
}

// OnlyAfterDashes refuses arguments other than those after "--".
func OnlyAfterDashes(command *cobra.Command, args []string) error {
	if len(args) > 0 && command.ArgsLenAtDash() != 0 {
		return fmt.Errorf("unexpected argument %q: arguments for the test framework go after --", args[0])
	}
	return nil
}
