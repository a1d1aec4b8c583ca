package bazel

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Survey is what a `bazel test` command would do.
type Survey struct {
	// Tests are the labels that the patterns and the filters select, as rules.PlainLabel spells them.
	// Some may turn out to be incompatible with the platform.
	Tests []string
	// Patterns and Flags are the command's own arguments, told apart.
	Patterns, Flags []string
	Options         Options
	OutputBase      string
	Workspace       string // the name in WORKSPACE, or one that Bazel makes up
}

// Survey loads the packages that the arguments of `bazel test` name. It analyses nothing, so it is
// quick, and the analysis that the server holds stays valid.
func (c Client) Survey(ctx context.Context, arguments []string) (*Survey, error) {
	flags, rest := arguments, []string(nil)
	if at := slices.Index(arguments, "--"); at >= 0 {
		flags, rest = arguments[:at], arguments[at:]
	}
	added := []string{"--nobuild", "--noanalyze", "--build_tests_only", "--bes_backend=", "--color=no", "--curses=no"}
	s, expanded := &Survey{}, false
	err := c.stream(ctx, slices.Concat(flags, added), rest, func(e *event) error {
		switch {
		case e.OptionsParsed != nil:
			// The last of the added flags is followed by those of stream.
			all := Options(e.OptionsParsed.CmdLine)
			s.Options = all[:max(0, len(all)-len(added)-eventFlagCount)]
		case e.WorkspaceInfo != nil:
			s.OutputBase = filepath.Dir(filepath.Dir(e.WorkspaceInfo.LocalExecRoot))
			s.Workspace = filepath.Base(e.WorkspaceInfo.LocalExecRoot)
		case e.Expanded != nil:
			s.Patterns, expanded = e.ID.Pattern.Pattern, true
			for _, child := range e.Children {
				if label := child.label(); label != "" {
					s.Tests = append(s.Tests, label)
				}
			}
		}
		return nil
	})
	// With --nobuild, Bazel reports a failed build even when all is well. With --keep_going it may have
	// met a broken package, which the real command then reports.
	if err != nil && (StatusOf(err) != BuildFailed || !expanded) {
		return nil, err
	}
	slices.Sort(s.Tests)
	s.Tests, s.Flags = slices.Compact(s.Tests), withoutPatterns(flags, s.Patterns[:max(0, len(s.Patterns)-max(0, len(rest)-1))])
	return s, nil
}

// withoutPatterns removes the last occurrence of each pattern: an earlier one may be a flag's value.
func withoutPatterns(words, patterns []string) []string {
	words = slices.Clone(words)
	slices.Reverse(words)
	for _, pattern := range patterns {
		if at := slices.Index(words, pattern); at >= 0 {
			words = slices.Delete(words, at, at+1)
		}
	}
	slices.Reverse(words)
	return words
}

// Options are a command's flags as Bazel has parsed them: those of the rc files and of each --config
// too, in the order in which they apply.
type Options []string

// Values returns each value that a flag was given. That of a switch is "1" or "0".
func (o Options) Values(name string) []string {
	var values []string
	for _, option := range o {
		switch flag, value, valued := strings.Cut(option, "="); {
		case flag == "--"+name && valued:
			values = append(values, value)
		case flag == "--"+name:
			values = append(values, "1")
		case flag == "--no"+name:
			values = append(values, "0")
		}
	}
	return values
}

// Value returns the value of a flag that counts, which is the last, or "".
func (o Options) Value(name string) string {
	values := o.Values(name)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// Off reports whether a switch was turned off.
func (o Options) Off(name string) bool {
	return slices.Contains([]string{"0", "no", "false", "n", "f"}, strings.ToLower(o.Value(name)))
}

// On reports whether a flag was given, and is neither empty nor turned off.
func (o Options) On(name string) bool { return o.Value(name) != "" && !o.Off(name) }
