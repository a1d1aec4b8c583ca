package topology

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/topology/view"
)

// OutputFlags choose how findings are silenced, shown and judged. Every command
// that reports findings uses them: it calls Silence, prints, and returns Verdict.
type OutputFlags struct {
	JSON, Strict bool
	colour       string
	ignored      finding.Ignored
}

// AddFlags adds --json, --strict, --ignore and --color.
func (f *OutputFlags) AddFlags(flags *pflag.FlagSet) {
	f.colour = "auto"
	flags.BoolVar(&f.JSON, "json", false, "print JSON")
	flags.BoolVar(&f.Strict, "strict", false, "exit with 1 on a warning too")
	flags.Var(&f.ignored, "ignore", finding.IgnoredUsage)
	flags.Var(choiceOf(&f.colour, "auto", "always", "never"), "color", "when to use colour; auto is on a terminal, unless NO_COLOR is set")
}

// Silence marks the findings whose codes the flag or the variable lists.
func (f *OutputFlags) Silence(findings finding.List) error {
	codes, err := f.ignored.WithVariable()
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	findings.Silence(codes)
	return nil
}

// Ignored returns the codes that the flag or the variable lists.
func (f *OutputFlags) Ignored() ([]finding.Code, error) { return f.ignored.WithVariable() }

// Style returns the style in which to print to the command's output.
func (f *OutputFlags) Style(command *cobra.Command) view.Style {
	file, isFile := command.OutOrStdout().(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return view.Style{Colour: f.colour == "always" || f.colour == "auto" && terminal}
}

// Verdict returns the command's result, given the findings and the error of printing them.
func (f *OutputFlags) Verdict(findings finding.List, printing error) error {
	if printing == nil && findings.Fails(f.Strict) {
		return exit.Silently(exit.No)
	}
	return printing
}
