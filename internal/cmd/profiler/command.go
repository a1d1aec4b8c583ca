// Package profiler holds the flags and the wiring of gpuci-profiler.
package profiler

import (
	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/cmd/wrapper"
	"github.com/gpuci/gpuci/internal/exit"
)

const (
	defaultProfile = "gpu_profile.json"
	standardOutput = "-"
	// wrapCommand makes this program the wrapper, so that profiling under Bazel needs no other.
	wrapCommand = "wrap"
)

// Main runs gpuci-profiler with its arguments and returns the exit status.
func Main(args []string) int {
	if len(args) > 0 && args[0] == wrapCommand {
		return wrapper.Main(args[1:])
	}
	return cli.Run(NewCommand(), args)
}

// NewCommand returns the command, with its flags and subcommands.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "gpuci-profiler",
		Short: "Measure how much of the GPUs each test uses",
		Long: `Measures each test's GPU memory, cards, utilisation and duration, and keeps that profile current.

Exit status: 0 done, 1 a test failed or drift was found, 2 bad usage or input, 3 no driver or interrupted.`,
		Example: `  gpuci-profiler run --bazel //...
  gpuci-profiler run --ctest build
  gpuci-profiler show --sort memory
  gpuci-profiler merge bazel-testlogs`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return exit.Usagef("give a command: run, show, merge, drift or export; --help has examples")
		},
	}
	root.AddCommand(newRunCommand(), newShowCommand(), newMergeCommand(), newDriftCommand(), newExportCommand())
	return root
}
