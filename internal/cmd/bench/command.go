// Package bench holds the flags and the wiring of `gpuci bench` and gpuci-bench.
package bench

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/bench/platform"
	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
)

const description = `Check that this machine's GPU memory and links are as fast as they should be, that they
return the right data, and that the driver reports no fault. With no flags it runs a short
check of every card. It needs Linux.

It takes the flags of the ALICE O2 GPU memory benchmark, camelCase names included.
A list may be separated by spaces or commas, or given by repeating its flag.

Exit status: 0 healthy, 1 slow or unhealthy, 2 bad usage, 3 inconclusive, 4 wrong data.`

const examples = `  gpuci-bench
  gpuci-bench -o good.json -o good.html           # save a baseline and a page
  gpuci-bench --baseline good.json --tolerance 5%
  gpuci-bench --devices 3,1 --test none           # two cards and their links
  gpuci-bench -a 0:1 1.5:512MiB -t read rcopy -m seq con dis -b sb ab -k int int4
  gpuci-bench --dry-run --device-memory 16GiB --chunk-size 0.5`

// Main runs gpuci-bench with its arguments and returns the exit status.
func Main(args []string) int {
	return cli.Run(NewCommand(), ExpandLists(args))
}

// ExpandLists rewrites lists such as "-t read write" into a form that the command can parse. Whoever
// runs NewCommand must pass its arguments through it.
func ExpandLists(args []string) []string { return repeatListFlags(NewCommand().Flags(), args) }

// NewCommand returns the command, with its flags and subcommands.
func NewCommand() *cobra.Command {
	s := newSettings()
	command := &cobra.Command{
		Use:     "gpuci-bench",
		Short:   "Measure the bandwidth of this machine's GPU memory and links, and judge its health",
		Long:    description,
		Example: examples,
		Args:    noArguments,
		RunE:    func(command *cobra.Command, _ []string) error { return run(command, s) },
	}
	s.define(command.Flags())
	return command
}

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q belongs to no flag (to write a file, use -o FILE)", args[0])
	}
	return nil
}

func run(command *cobra.Command, s *settings) error {
	if err := s.resolve(command.Flags()); err != nil {
		return exit.With(exit.Usage, err)
	}
	if s.dryRun {
		plan, err := platform.DryRun(s.Options, s.deviceMemory, bandwidth.Limits{Multiprocessors: s.multiprocessors})
		if err != nil {
			return err
		}
		return s.output.writePlan(command.OutOrStdout(), plan)
	}
	s.Notify = func(line string) { command.PrintErrf("%s: %s\n", command.CommandPath(), line) }
	report, err := platform.Measure(command.Context(), s.Options)
	if err != nil {
		return err
	}
	// A card's fault matters more than a file that could not be written.
	err = s.output.writeReport(command.OutOrStdout(), report)
	if report.Verdict != bandwidth.Healthy {
		return &exit.Error{Status: report.Verdict.ExitStatus(), Err: err}
	}
	return err
}
