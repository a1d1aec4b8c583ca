package gpuci

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// completeValues lets the shell complete flags' values from how the help names them: "a|b|c" offers
// those words, and DIR offers folders. Any other value gets the shell's default, which is files.
func completeValues(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		// Neither call can fail: the flag exists, and is visited once.
		switch value, _ := pflag.UnquoteUsage(flag); {
		case strings.Contains(value, "|"):
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(strings.Split(value, "|"), cobra.ShellCompDirectiveNoFileComp))
		case value == "DIR":
			_ = command.MarkFlagDirname(flag.Name)
		}
	})
	for _, child := range command.Commands() {
		completeValues(child)
	}
}
