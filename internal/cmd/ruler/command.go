// Package ruler holds the flags and the wiring of gpuci-ruler.
package ruler

import (
	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/cli"
)

// Main runs gpuci-ruler with its arguments and returns the exit status.
func Main(args []string) int {
	return cli.Run(NewCommand(), args)
}

// NewCommand returns the command, with its flags and subcommands.
func NewCommand() *cobra.Command {
	var options generateOptions
	root := &cobra.Command{
		Use:   "gpuci-ruler --profile FILE --format json|bazel|ctest|paddle --output FILE",
		Short: "Turn a GPU profile into rules for sharing the cards",
		Long: `Gives each test in a profile a group (cpu, shared or exclusive), a memory budget and a number of
cards. Rules in the output file are kept while they still fit, so noise changes nothing.

Exit status: 0 done, 1 --check found stale rules, 2 bad usage or input.`,
		Example: `  gpuci-ruler --format json --output gpu_rules.json
  gpuci-ruler --format bazel --output gpu_rules.bzl --check
  gpuci-ruler --format ctest --output gpu_rules.cmake
  gpuci-ruler --format paddle --tests all_ut_list
  gpuci-ruler list --output gpu_rules.bzl
  gpuci-ruler explain //nn:conv_test --output gpu_rules.bzl`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return generate(command, &options) },
	}
	options.inputs.addFlags(root.Flags())
	root.Flags().BoolVar(&options.check, "check", false, "write nothing; print a diff and exit with 1 if the output file is stale")
	root.Flags().BoolVar(&options.remotePools, "remote-pools", false, "Bazel: send each test to its group's remote pool (default: as in the output file)")
	addCardsFlag(root, &options.cards)
	root.AddCommand(newListCommand(), newExplainCommand(), newResourcesCommand())
	return root
}
