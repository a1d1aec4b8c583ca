package runner

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/testrun/cache"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// Shard is one of Count parts of a suite, numbered from 1. The zero value is the whole suite. It
// is a pflag.Value.
type Shard struct{ Index, Count int }

// Set reads "I/N".
func (s *Shard) Set(text string) error {
	indexText, countText, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(strings.TrimSpace(indexText))
	count, countErr := strconv.Atoi(strings.TrimSpace(countText))
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return errors.New("write I/N with I from 1 to N, such as 2/4")
	}
	*s = Shard{index, count}
	return nil
}

func (s *Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Type names the value in help.
func (s *Shard) Type() string { return "I/N" }

// of returns the shard's tests, and its description for the results. It looks at the suite and at
// rules that all shards have, which may be nil, and never at this machine, so that all shards agree.
func (s *Shard) of(tests []suite.Test, common *rules.Set, unmeasuredGPUs int) ([]suite.Test, *report.Shard) {
	var cardMiB int64
	if common != nil {
		cardMiB = common.CardMemoryMiB
	}
	options := Options{UnmeasuredGPUs: unmeasuredGPUs, Known: func(name string) Known {
		if cache.StableName(name) != name {
			return Known{} // One shard's build may match the rules' spelling, and another's not.
		}
		return knownFrom(common)(name)
	}}
	costs := costsOf(tests, options.needsOf(tests), cardMiB)
	units := stableUnits(tests)
	unitCosts := make([]schedule.Cost, len(units))
	for i, unit := range units {
		for _, test := range unit {
			unitCosts[i] = unitCosts[i].Plus(costs[test.Name])
		}
	}
	var mine [][]*suite.Test
	digest := sha256.New()
	for i, shard := range schedule.Shard(unitCosts, s.Count) {
		if shard == s.Index-1 {
			mine = append(mine, units[i])
		}
		for _, test := range units[i] {
			_, _ = fmt.Fprintf(digest, "%d/%d %q\n", shard+1, s.Count, cache.StableName(test.Name))
		}
	}
	part := suite.Part(tests, mine)
	return part, &report.Shard{Index: s.Index, Count: s.Count, Tests: len(part), Plan: fmt.Sprintf("%.8x", digest.Sum(nil))}
}

// stableUnits returns the tests that cannot be parted, in an order that is the same in every build,
// also where GoogleTest puts addresses into the names.
func stableUnits(tests []suite.Test) [][]*suite.Test {
	type key struct {
		name     string
		position int
	}
	keys := make(map[string]key, len(tests))
	for i := range tests {
		keys[tests[i].Name] = key{cache.StableName(tests[i].Name), i}
	}
	compare := func(a, b *suite.Test) int {
		x, y := keys[a.Name], keys[b.Name]
		return cmp.Or(cmp.Compare(x.name, y.name), cmp.Compare(x.position, y.position))
	}
	units := suite.Units(tests)
	for _, unit := range units {
		slices.SortFunc(unit, compare)
	}
	slices.SortFunc(units, func(a, b []*suite.Test) int { return compare(a[0], b[0]) })
	return units
}

func costsOf(tests []suite.Test, needs []need, cardMiB int64) map[string]schedule.Cost {
	allCards := 1
	for _, rule := range needs {
		cardMiB, allCards = max(cardMiB, rule.MemoryMiB), max(allCards, rule.GPUs)
	}
	costs, typical := map[string]schedule.Cost{}, typicalSeconds(needs)
	for i, rule := range needs {
		var cards float64
		switch {
		case tests[i].Disabled:
			continue
		case rule.Group == rules.Shared:
			cards = float64(rule.GPUs) * max(float64(rule.MemoryMiB)/float64(cardMiB), float64(rule.GPUPercent)/100)
		case rule.Group == rules.Exclusive:
			cards = float64(cmp.Or(rule.GPUs, allCards))
		}
		seconds := cmp.Or(rule.Seconds, typical)
		costs[tests[i].Name] = schedule.Cost{Seconds: seconds, CardSeconds: seconds * cards}
	}
	return costs
}
