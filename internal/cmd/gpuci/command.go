// Package gpuci joins all the commands into one program.
package gpuci

import (
	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/cmd/bench"
	"github.com/gpuci/gpuci/internal/cmd/check"
	"github.com/gpuci/gpuci/internal/cmd/profiler"
	"github.com/gpuci/gpuci/internal/cmd/ruler"
	"github.com/gpuci/gpuci/internal/cmd/runner"
	"github.com/gpuci/gpuci/internal/cmd/status"
	"github.com/gpuci/gpuci/internal/cmd/test"
	"github.com/gpuci/gpuci/internal/cmd/topology"
	"github.com/gpuci/gpuci/internal/cmd/wrapper"
)

// Main runs the program and returns the exit status. argv starts with the program's name.
func Main(argv []string) int {
	args := argv[1:]
	if main := separateProgram(argv[0]); main != nil {
		return main(args)
	}
	// gpuci gives itself to Bazel as the wrapper, so that it needs no other file beside it.
	if len(args) > 0 && args[0] == "wrap" {
		return wrapper.Main(args[1:])
	}
	if len(args) > 0 && args[0] == "bench" {
		args = append([]string{"bench"}, bench.ExpandLists(args[1:])...)
	}
	return cli.Run(NewCommand(), args)
}

// NewCommand returns the root command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "gpuci",
		Short:   "Run GPU test suites on shared cards, and check machines and jobs",
		Long:    description,
		Example: examples,
	}
	root.AddCommand(test.NewCommand(), test.NewBazelCommand(), status.NewCommand(), status.NewDoctorCommand())
	root.AddCommand(
		named("profile", profiler.NewCommand()),
		named("rules", ruler.NewCommand()),
		named("run", runner.NewCommand()),
		check.NewCommand(),
		named("bench", bench.NewCommand()),
		named("topology", topology.NewCommand()),
	)
	arrangeHelp(root)
	completeValues(root)
	return root
}
