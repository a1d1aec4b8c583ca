package profiler

import (
	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/profiler"
)

func newShowCommand() *cobra.Command {
	var path, sortBy string
	command := &cobra.Command{
		Use:     "show [FILE]",
		Short:   "Print a profile as a table",
		Example: "  gpuci-profiler show gpu_profile.json --sort memory",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			order, ok := profiler.Orders[sortBy]
			if !ok {
				return exit.Usagef("--sort %q is unknown: use name, memory or time", sortBy)
			}
			if len(args) > 0 {
				if command.Flags().Changed("profile") {
					return exit.Usagef("give either FILE or --profile")
				}
				path = args[0]
			}
			p, err := profile.Load(path)
			if err != nil {
				return err
			}
			return profiler.Show(command.OutOrStdout(), p, order)
		},
	}
	command.Flags().StringVar(&path, "profile", defaultProfile, "the profile `FILE`")
	command.Flags().StringVar(&sortBy, "sort", "name", "sort by `name|memory|time`")
	return command
}
