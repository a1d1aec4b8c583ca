// Command gpuci-hardware-check tries gpuci on real cards. See docs/development/hardware-check.md.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/hardware/check"
	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
)

func main() {
	// A reader that leaves must not end the check. Catching the signal leaves the children's alone.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(cli.Run(newCommand(), os.Args[1:]))
}

func newCommand() *cobra.Command {
	var options check.Options
	command := &cobra.Command{
		Use: "gpuci-hardware-check",
		Long: `Check gpuci against this machine's GPUs, which must be otherwise idle, and write a report. No setting
of a card is changed. A step that fails or hangs does not stop the others.

Exit status: 0 all well, 1 something failed, 2 bad usage, 3 incomplete, or no idle GPU.`,
		Example: `  ./run
  ./run --output /results --python /opt/venv/bin/python
  ./run --only bench,assumptions`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return run(command, options) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&options.Output, "output", "o", "hardware-report", "write the report and its data to `DIR`")
	flags.StringSliceVar(&options.Only, "only", nil, "run only these `STEPS`: "+strings.Join(check.StepNames(), ", "))
	flags.DurationVar(&options.Limit, "time-limit", 9*time.Minute+30*time.Second, "the `DURATION` that the steps divide among them")
	flags.StringVar(&options.Python, "python", "python3", "the `PROGRAM` that may have PyTorch, JAX or Numba, with pytest-xdist")
	flags.BoolVar(&options.Short, "short", false, "use few samples, to try the check itself")
	flags.BoolVar(&options.Force, "force", false, "run even if a card is in use, which may fail its other users")
	flags.BoolVar(&options.FaultKernels, "fault-kernels", false, "also make two kernels use a bad address, which the driver logs as Xid 31")
	return command
}

func run(command *cobra.Command, options check.Options) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	options.Root, options.Progress = filepath.Dir(filepath.Dir(self)), command.ErrOrStderr()
	report, err := check.Run(command.Context(), options)
	if report == nil {
		return err
	}
	_, _ = fmt.Fprint(command.OutOrStdout(), report.Summary())
	if err != nil {
		return err
	}
	command.PrintErrf("The full report is %s.\n", filepath.Join(options.Output, check.ReportFile))
	return exit.Silently(report.Status())
}
