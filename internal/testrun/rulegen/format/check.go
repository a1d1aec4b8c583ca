package format

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// maxDiffLines is the longest diff that is shown.
const maxDiffLines = 2000

// Diff returns how the file in force must change to hold a set of rules, or "" if it is current.
// Durations, the other expectations and white space never make a file stale.
func Diff(format Format, path string, existing Existing, set *rules.Set) (string, error) {
	want, err := format.Render(withOldExpectations(set, existing.Rules))
	if err != nil {
		return "", err
	}
	have := existing.Text
	if _, ok := format.(JSON); ok && existing.Rules != nil {
		if have, err = format.Render(existing.Rules); err != nil {
			return "", err
		}
	}
	// The macro of an earlier release still works, so only its rules can be stale.
	if _, ok := format.(Bazel); ok && existing.Rules != nil {
		if old, stated := BazelOf(have); !stated {
			if have, err = old.Render(existing.Rules); err != nil {
				return "", err
			}
		}
	}
	before, after := string(have), string(want)
	if slices.Equal(significantLines(before), significantLines(after)) {
		return "", nil
	}
	if _, ok := format.(Paddle); ok {
		before, after = oneNameALine(before), oneNameALine(after)
	}
	return shorten(udiff.Unified(path, path+" (from the profile)", before, after)), nil
}

func withOldExpectations(set, old *rules.Set) *rules.Set {
	merged := *set
	merged.Tests = maps.Clone(set.Tests)
	for name, rule := range set.Tests {
		if kept, ok := old.Lookup(name); ok && kept.SameBinding(rule) {
			merged.Tests[name] = kept
		}
	}
	return &merged
}

func significantLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func shorten(diff string) string {
	lines := slices.Collect(strings.Lines(diff))
	if len(lines) <= maxDiffLines {
		return diff
	}
	return strings.Join(lines[:maxDiffLines], "") + fmt.Sprintf("... and %d more lines\n", len(lines)-maxDiffLines)
}
