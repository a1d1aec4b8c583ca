package rulegen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Table lists a set's rules, a test a line, from the least demanding to the most.
func Table(set *rules.Set) string {
	groups := []rules.Group{rules.CPU, rules.Shared, rules.Exclusive}
	names := slices.SortedFunc(maps.Keys(set.Tests), func(x, y string) int {
		a, b := set.Tests[x], set.Tests[y]
		return cmp.Or(slices.Index(groups, a.Group)-slices.Index(groups, b.Group), cmp.Compare(a.MemoryMiB, b.MemoryMiB), cmp.Compare(x, y))
	})
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "TEST\tGROUP\tBUDGET\tCARDS\tREASON")
	for _, name := range names {
		rule, budget, cards := set.Tests[name], "-", "-"
		if rule.Group == rules.Shared {
			budget = fmt.Sprintf("%d MiB", rule.MemoryMiB)
		}
		if rule.GPUs != rules.AllGPUs {
			cards = strconv.Itoa(rule.GPUs)
		} else if rule.Group == rules.Exclusive {
			cards = "all"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", phrase.Printable(name), rule.Group, budget, cards, phrase.Printable(rule.Reason))
	}
	_ = table.Flush()
	return text.String()
}
