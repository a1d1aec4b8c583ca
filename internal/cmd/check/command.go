// Package check holds the flags and the wiring of `gpuci check`. The checks themselves are in
// topology/live, gpu/health and the bench.
package check

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/cmd/topology"
	"github.com/gpuci/gpuci/internal/exit"
)

const description = `Check that this machine's cards are healthy, and that this process's environment can start
its job. Put it in a job's prologue, on each node or in each rank. It prints one line when all is well.

It allocates no GPU memory and waits for no other job, unless --bandwidth is given.

Exit status: 0 healthy, 1 a fault in the machine or the environment, 2 bad usage,
3 the driver or a card does not answer, 4 wrong data (with --bandwidth).`

const examples = `  gpuci check
  gpuci check --gpus 8                 # also notice a card that has vanished
  gpuci check --json > good.json       # save a healthy machine's cards and links
  gpuci check --baseline good.json --bandwidth`

type options struct {
	output    topology.OutputFlags
	gpus      int
	baseline  string
	bandwidth bool
}

// NewCommand returns the command, with its flags.
func NewCommand() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:     "check",
		Short:   "Check this machine's cards and this process's environment, before a job starts",
		Long:    description,
		Example: examples,
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.IntVar(&o.gpus, "gpus", 0, "least `NUMBER` of cards that the machine must have, whatever the device mask (default: the baseline's)")
	flags.StringVar(&o.baseline, "baseline", "", "JSON `FILE` from gpuci check or gpuci bench on a healthy machine of the same build")
	flags.BoolVar(&o.bandwidth, "bandwidth", false, "also run the default test of gpuci bench, which waits until the cards are free")
	o.output.AddFlags(flags)
	return command
}

func (o *options) run(command *cobra.Command) error {
	bench, err := o.benchOptions(command)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	r := inspect(bench.Gate.Expected())
	if o.bandwidth {
		if err := r.measure(command.Context(), bench); err != nil {
			return err
		}
	}
	all := r.allFindings()
	all.Silence(bench.Gate.Ignored)
	r.Verdict, r.Findings, r.Silenced = bandwidth.VerdictOf(all, o.output.Strict), all.Sorted(), all.Silenced()

	err = r.write(command.OutOrStdout(), all, o.output.JSON, o.output.Style(command).Colour)
	if r.Verdict != bandwidth.Healthy {
		return &exit.Error{Status: r.Verdict.ExitStatus(), Err: err}
	}
	return err
}

// benchOptions checks the flags before any driver is loaded.
func (o *options) benchOptions(command *cobra.Command) (bench bandwidth.Options, err error) {
	bench = bandwidth.DefaultOptions()
	bench.Notify = func(line string) { command.PrintErrf("%s: %s\n", command.CommandPath(), line) }
	switch flags := command.Flags(); {
	case flags.Changed("gpus") && o.gpus < 1:
		return bench, fmt.Errorf("--gpus: %d is not a number of cards, such as 8", o.gpus)
	case flags.Changed("baseline") && o.baseline == "":
		return bench, errors.New("--baseline: it needs the name of a file")
	case o.baseline != "":
		if bench.Gate.Baseline, err = bandwidth.ReadBaseline(o.baseline); err != nil {
			return bench, err
		}
	}
	bench.Gate.GPUs, bench.Gate.Strict = o.gpus, o.output.Strict
	bench.Gate.Ignored, err = o.output.Ignored()
	return bench, err
}
