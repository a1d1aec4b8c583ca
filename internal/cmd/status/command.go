// Package status is the command line of `gpuci status` and `gpuci doctor`, which only look at this
// machine and change nothing.
package status

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/inspect"
)

// NewCommand returns the command that shows who is using the cards.
func NewCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show which tests hold each card, and which are waiting",
		Long: `Shows each card's memory, the tests of every job on this machine that hold some of it, and the
tests that are waiting for it.

Exit status: 0 done, 2 bad usage, 3 no driver.`,
		Example: "  gpuci status\n  gpuci status --json",
		Args:    cobra.NoArgs,
		RunE: inspecting(func(ctx context.Context, command *cobra.Command, options execute.Options) error {
			return inspect.Status(ctx, command.OutOrStdout(), options, asJSON)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// NewDoctorCommand returns the command that checks this machine's set-up for sharing.
func NewDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine is set up to share its cards",
		Long: `Checks the driver, the folder through which jobs share the cards, and settings that are known to
cause trouble, and says how to mend what it finds. "gpuci check" tests the hardware itself.

Exit status: 0 all well, 1 a problem was found, 2 bad usage.`,
		Example: "  gpuci doctor",
		Args:    cobra.NoArgs,
		RunE: inspecting(func(ctx context.Context, command *cobra.Command, options execute.Options) error {
			return inspect.Doctor(ctx, command.OutOrStdout(), options)
		}),
	}
}

// inspecting gives a command the environment's options, and a limit on waiting for other jobs.
func inspecting(run func(context.Context, *cobra.Command, execute.Options) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		options, err := execute.OptionsFromEnv()
		if err != nil {
			return exit.With(exit.Usage, err)
		}
		ctx, cancel := context.WithTimeout(command.Context(), 10*time.Second)
		defer cancel()
		return run(ctx, command, options)
	}
}
