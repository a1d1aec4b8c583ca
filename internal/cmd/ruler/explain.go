package ruler

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/testrun/rulegen"
)

func newExplainCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "explain TEST",
		Short:   "Say why a test is in its group",
		Example: "  gpuci-ruler explain //nn:conv_test --profile gpu_profile.json --output gpu_rules.bzl",
		Args:    cobra.ExactArgs(1),
	}, func(in inputs, args []string) string { return rulegen.Explain(in.profile, args[0], in.options) })
}

func newListCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "list",
		Short:   "Print every test's group as a table",
		Example: "  gpuci-ruler list --profile gpu_profile.json --output gpu_rules.bzl",
		Args:    cobra.NoArgs,
	}, func(in inputs, _ []string) string { return rulegen.Table(rulegen.Derive(in.profile, in.options)) })
}

// reporting completes a command that takes the flags which make rules, and only prints.
func reporting(command *cobra.Command, report func(in inputs, args []string) string) *cobra.Command {
	var flags inputFlags
	flags.addFlags(command.Flags())
	command.Long = command.Short + ". It writes nothing; with --output it takes the rules in force into account."
	command.RunE = func(command *cobra.Command, args []string) error {
		in, err := flags.load()
		if err != nil {
			return err
		}
		_, err = fmt.Fprint(command.OutOrStdout(), report(in, args))
		return err
	}
	return command
}
