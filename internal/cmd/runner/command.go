// Package runner holds the flags and the wiring of gpuci-runner.
package runner

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
)

// Main runs gpuci-runner with its arguments and returns the exit status.
func Main(args []string) int {
	// A reader that leaves, as `| head` does, must not end the run before its results are written.
	// Ignoring the signal would pass that on to the tests; catching it does not.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return cli.Run(NewCommand(), args)
}

// NewCommand returns the command, with its flags and subcommands.
func NewCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "gpuci-runner (--ctest DIR | --pytest PATH | --commands FILE) [flags] [-- PYTEST_ARGS]",
		Short: "Run a test suite on shared GPUs, close to the shortest possible time",
		Long: `Run a test suite on shared GPUs, close to the shortest possible time.

Tests are packed onto the cards by the budgets and durations in --rules. With no rules each test has
the cards to itself, and a first gpu_profile.json is written. Logs, JUnit XML, JSON and an HTML
timeline go to gpuci-results, after Ctrl-C too.

Exit status: 0 all well, 1 tests failed, 2 bad usage or no tests, 3 interrupted or no usable GPU.`,
		Example: `  gpuci-runner --ctest build --rules gpu_rules.json
  gpuci-runner --pytest tests --rules gpu_rules.json --shard 1/4 -- -m "not slow"
  gpuci-runner --commands tests.txt --rules gpu_rules.json --dry-run --device-memory 2x40GiB
  gpuci-runner report bazel-testlogs`,
		DisableFlagsInUseLine: true,
		Args:                  onlyAfterDashes,
		RunE: func(command *cobra.Command, args []string) error {
			session, err := f.session(command, args)
			switch {
			case err != nil:
				return err
			case f.dryRun:
				return session.DryRun(command.Context())
			}
			return session.Run(command.Context())
		},
	}
	f.register(command.Flags())
	command.AddCommand(newReportCommand())
	return command
}

func onlyAfterDashes(command *cobra.Command, args []string) error {
	if len(args) > 0 && command.ArgsLenAtDash() != 0 {
		return fmt.Errorf("unexpected argument %q: arguments for pytest go after --", args[0])
	}
	return nil
}
