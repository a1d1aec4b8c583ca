package gpuci

import (
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/cmd/bench"
	"github.com/gpuci/gpuci/internal/cmd/profiler"
	"github.com/gpuci/gpuci/internal/cmd/ruler"
	"github.com/gpuci/gpuci/internal/cmd/runner"
	"github.com/gpuci/gpuci/internal/cmd/topology"
)

// Five subcommands are also separate programs, such as gpuci-ruler for `gpuci rules`. In the
// archive those are links to gpuci, which tells from its own name which one it is asked to be.

var separatePrograms = map[string]func(args []string) int{
	"bench":    bench.Main,
	"profiler": profiler.Main,
	"ruler":    ruler.Main,
	"runner":   runner.Main,
	"topology": topology.Main,
}

// separateProgram returns the program that a word of this file's name asks for, or nil. Any word
// counts, so that a copy named gpuci-ruler-1.2, or a link to gpuci-ruler, is still the ruler.
func separateProgram(calledAs string) func(args []string) int {
	file, _ := os.Executable() // Without it, the name that it was called by decides.
	for _, path := range []string{calledAs, file} {
		for word := range strings.FieldsFuncSeq(strings.ToLower(filepath.Base(path)), func(r rune) bool { return !unicode.IsLetter(r) }) {
			if main := separatePrograms[word]; main != nil {
				return main
			}
		}
	}
	return nil
}

// asSubcommands rewrites the separate programs' names in help.
var asSubcommands = strings.NewReplacer(
	"gpuci-bench", "gpuci bench",
	"gpuci-profiler", "gpuci profile",
	"gpuci-ruler", "gpuci rules",
	"gpuci-runner", "gpuci run",
	"gpuci-topology", "gpuci topology",
)

// named turns one of the separate programs into a subcommand.
func named(name string, command *cobra.Command) *cobra.Command {
	command.Use = name + strings.TrimPrefix(command.Use, command.Name())
	rewriteHelp(command)
	return command
}

func rewriteHelp(command *cobra.Command) {
	command.Long, command.Example = asSubcommands.Replace(command.Long), asSubcommands.Replace(command.Example)
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = asSubcommands.Replace(flag.Usage) })
	for _, child := range command.Commands() {
		rewriteHelp(child)
	}
}
