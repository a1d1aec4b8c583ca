package pytest

import (
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// test is one pytest item, what is known of it, and what has become of it.
type test struct {
	listed
	position int // In the listing.
	group    int // The position of the first test that it must run with, which may be its own.
	runner.Known

	result   report.Result // The verdict is "" until it has run.
	failure  string        // The text of its latest failure.
	doubtful bool          // It newly skipped itself while others used the cards.
	released bool          // pytest has its reports.
}

// newTests gives each listed test a name that no other has, and joins their groups.
func newTests(listing []listed) []*test {
	tests, seen := make([]*test, len(listing)), make(map[string]int, len(listing))
	firstOf := map[string]int{}
	root := func(i int) int {
		for tests[i].group != i {
			i = tests[i].group
		}
		return i
	}
	for i, item := range listing {
		t := &test{listed: item, position: i, group: i}
		if seen[item.Name]++; seen[item.Name] > 1 {
			t.Name = fmt.Sprintf("%s #%d", item.Name, seen[item.Name])
		}
		tests[i], t.result.Name = t, t.Name
		for _, name := range item.Groups {
			if first, found := firstOf[name]; found {
				a, b := root(first), root(i)
				tests[max(a, b)].group = min(a, b)
			} else {
				firstOf[name] = i
			}
		}
	}
	for i, t := range tests {
		t.group = root(i)
	}
	return tests
}

// selectTests returns the tests that -R, -E, --shard and --rerun-failed leave, with their rules.
func selectTests(engine *runner.Engine, source *suite.Source, all []*test) ([]*test, error) {
	keep, err := source.NameFilter()
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	var named []suite.Test
	byName, latestOf := make(map[string]*test, len(all)), map[int]string{}
	for _, t := range all {
		entry := suite.Test{Name: t.Name}
		if !keep(&entry) {
			continue
		}
		// A dependency keeps a group in one shard.
		if before, found := latestOf[t.group]; found {
			entry.After = []string{before}
		}
		named, byName[t.Name], latestOf[t.group] = append(named, entry), t, t.Name
	}
	if len(named) == 0 {
		return nil, nil
	}
	if named, err = engine.Select(named); err != nil {
		return nil, err
	}
	selected := make([]*test, len(named))
	for i := range named {
		t := byName[named[i].Name]
		selected[i], t.Known = t, engine.Known(t.Name)
		if err := t.applyMarker(len(engine.Cards)); err != nil {
			return nil, err
		}
	}
	return selected, nil
}

// applyMarker overrules what is known of the test, for a job with a number of cards.
func (t *test) applyMarker(cards int) error {
	rule := &t.Rule
	gpus := max(rule.GPUs, 1)
	switch {
	case t.GPUs == suite.AllCards:
		gpus = max(cards, 1)
	case t.GPUs > 0:
		gpus = min(t.GPUs, max(cards, 1))
	case !t.Measured || rule.Group == rules.Exclusive && rule.GPUs == rules.AllGPUs:
		gpus = 0 // Nothing says how many it uses.
	}
	if t.Memory != nil {
		mib, err := size.ParseMiB(*t.Memory)
		if err == nil && (mib == 0 || mib > rules.MaxMemoryMiB) {
			err = fmt.Errorf("%q is no budget that a card could give", *t.Memory)
		}
		if err != nil {
			return exit.Usagef("%s: the gpuci marker: memory: %w", t.Name, err)
		}
		rule.Group, rule.MemoryMiB, rule.CardsMiB, rule.GPUs, t.Measured = rules.Shared, mib, nil, max(gpus, 1), true
	}
	switch {
	// A test that sizes itself can be promised only a budget that has been reserved for it.
	case t.Exclusive || t.ReadsBudget && (!t.Measured || rule.Group == rules.CPU):
		rule.Group, rule.MemoryMiB, rule.CardsMiB, rule.GPUs, t.Measured = rules.Exclusive, 0, nil, gpus, true
	case t.GPUs != 0 && t.Measured && rule.Group != rules.CPU && gpus != rule.GPUs:
		rule.GPUs, rule.CardsMiB = gpus, nil
	}
	return nil
}

func (t *test) uses(fixture string) bool {
	return slices.ContainsFunc(t.Fixtures, func(f fixtureUse) bool { return f.Name == fixture })
}

// unsettled reports whether the test has no verdict, or one that another attempt might change.
func (t *test) unsettled() bool {
	return t.result.Verdict == "" || t.result.Verdict.Failure() || t.doubtful
}
