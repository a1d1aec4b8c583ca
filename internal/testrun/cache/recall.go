package cache

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Known is what the cache knows of some tests on some cards. A nil *Known knows nothing.
type Known struct {
	tests   map[string]knowledge
	cardMiB int64
}

type knowledge struct {
	rule                           rules.Rule
	measured, failed, skips, alone bool
}

func (k *Known) of(name string) knowledge {
	if k != nil {
		if test, ok := k.tests[rules.PlainLabel(name)]; ok {
			return test
		}
	}
	return knowledge{rule: rules.Unmeasured()}
}

// Rule returns a test's rule, which never asks for more cards than the job has. If nothing usable is
// known of its GPU memory, measured is false and the rule is exclusive on all cards, though it may
// still hold a duration.
func (k *Known) Rule(name string) (rule rules.Rule, measured bool) {
	test := k.of(name)
	return test.rule, test.measured
}

// Failed reports whether the test failed the last time that this suite ran it.
func (k *Known) Failed(name string) bool { return k.of(name).failed }

// Skips reports whether the test skipped itself the last time that it saw all of such a job's cards.
func (k *Known) Skips(name string) bool { return k.of(name).skips }

// Alone reports whether the test has so often passed only alone that it is no longer shared.
func (k *Known) Alone(name string) bool { return k.of(name).alone }

// Set returns the rules of the measured tests.
func (k *Known) Set() *rules.Set {
	set := rules.New()
	if k == nil {
		return set
	}
	set.CardMemoryMiB = k.cardMiB
	for name, test := range k.tests {
		if test.measured {
			set.Tests[name] = test.rule
		}
	}
	return set
}

// Recall returns what is known of tests, given in the suite's order, on a job's cards.
func (c *Cache) Recall(names []string, cards []inventory.Card) *Known {
	if !c.store.exists() && c.start == nil {
		c.notice("%s holds no measurements yet; this run makes them, so the next is faster", c.store.dir)
	}
	cards = slices.SortedStableFunc(slices.Values(cards), func(a, b inventory.Card) int { return cmp.Compare(b.CapacityMiB, a.CapacityMiB) })
	wanted := byBucket(plainLabels(names))
	var found [bucketCount]map[string]knowledge
	_ = eachBucket(func(index int) error {
		if len(wanted[index]) == 0 {
			return nil
		}
		b := c.store.read(index)
		b.followRenames(wanted[index], c.options.Suite)
		found[index] = make(map[string]knowledge, len(wanted[index]))
		for _, name := range wanted[index] {
			found[index][name] = c.know(name, cmp.Or(b.summary(name), new(entry)), cards)
		}
		c.noticeDamage(b.damage)
		return nil
	})
	known := &Known{tests: make(map[string]knowledge, len(names))}
	for _, tests := range found {
		maps.Copy(known.tests, tests)
	}
	if len(cards) > 0 {
		known.cardMiB = cards[0].CapacityMiB
	}
	return known
}

func plainLabels(names []string) []string {
	plain := make([]string, len(names))
	for i, name := range names {
		plain[i] = rules.PlainLabel(name)
	}
	return plain
}

// know makes one test's rule. The cards are in order of size, the largest first.
func (c *Cache) know(name string, e *entry, cards []inventory.Card) knowledge {
	k := knowledge{alone: e.Confirmations >= confirmationsToIsolate}
	if member := e.membership(c.options.Suite); member != nil {
		k.failed = member.Failed
	}
	models := e.Models
	if start, ok := c.startFor(name); ok && (!slices.ContainsFunc(models, func(f figures) bool { return f.usable() && f.isFor(modelOf(start.Machine)) })) {
		models = append(slices.Clip(models), figures{Test: start})
	}
	if len(cards) == 0 {
		k.rule = rulegen.Expect(rules.Unmeasured(), timing(models, nil))
		return k
	}
	f, own := choose(models, cards)
	test, seeAll := timing(models, cards), false
	if f != nil {
		k.skips = own && f.Skip != nil && f.Skip.JobCards >= len(cards)
		test = f.onCards(cards, own, k.skips)
		// A test may use every card that it sees, so it is not narrowed before it has seen this many.
		seeAll = own && f.Skip != nil || f.NeedsAll || f.SeenCards > 0 && f.SeenCards < len(cards) && test.GPUs >= f.SeenCards
	}
	policy := rulegen.DefaultPolicy()
	policy.CardMemoryMiB = cards[min(max(test.GPUs, 1), len(cards))-1].CapacityMiB
	k.rule = rulegen.Decide(name, test, rulegen.Options{Policy: policy, Overrides: c.options.Overrides})
	k.measured = test.PeakMiB != nil || test.HasEscaped() || k.alone || e.MeasureAlone
	switch {
	case c.options.Overrides.Pins(name):
		k.measured, k.alone = true, false
	case k.alone:
		k.rule = rulegen.Expect(rules.Rule{Group: rules.Exclusive, Reason: "passes only alone"}, test)
	case seeAll:
		k.rule = widened(k.rule, cards)
	}
	k.rule = limited(k.rule, len(cards))
	return k
}

func modelOf(machine profile.Machine) inventory.Card {
	return inventory.Card{Name: machine.Card, CapacityMiB: machine.CardMemoryMiB}
}

// timing returns an entry that holds only a duration and the use of the host, from the cards' own
// model if there is one.
func timing(models []figures, cards []inventory.Card) (test profile.Test) {
	for _, f := range models {
		if f.Seconds > 0 && (test.Seconds == 0 || slices.ContainsFunc(cards, f.isFor) || len(cards) == 0 && f.Card == "") {
			test = profile.Test{Seconds: f.Seconds, CPUSeconds: f.CPUSeconds, HostMemoryMiB: f.HostMemoryMiB}
		}
	}
	return test
}

// onCards returns the entry to make a rule from.
func (f *figures) onCards(cards []inventory.Card, own, skips bool) profile.Test {
	test := f.Test
	test.GPUs = max(test.GPUs, len(test.CardsMiB)) // A test that uses only its second card needs two.
	if !own && f.CardMemoryMiB < cards[0].CapacityMiB {
		test.Utilization = nil // What kept a smaller card busy may leave this one mostly idle.
	}
	if skips {
		test.Seconds, test.CPUSeconds, test.Utilization = f.Skip.Seconds, min(test.CPUSeconds, f.Skip.Seconds), nil
		if !f.usable() && f.Skip.PeakMiB != nil {
			test.PeakMiB, test.Failure = f.Skip.PeakMiB, ""
		}
	}
	return test
}

// widened lets a test see all the cards, with a token budget on those that it has not used.
func widened(rule rules.Rule, cards []inventory.Card) rules.Rule {
	rule.Shards = slices.Clone(rule.Shards)
	for i, shard := range rule.Shards {
		rule.Shards[i] = widened(shard, cards)
	}
	switch {
	case rule.Group == rules.Exclusive:
		rule.GPUs = rules.AllGPUs
	case rule.Group == rules.Shared && rule.MemoryMiB > cards[len(cards)-1].CapacityMiB:
		rule.Group, rule.GPUs, rule.MemoryMiB, rule.CardsMiB = rules.Exclusive, rules.AllGPUs, 0, nil
	case rule.Group == rules.Shared && rule.GPUs < len(cards):
		budgets := slices.Repeat([]int64{rulegen.StepMiB}, len(cards))
		for position := range rule.GPUs {
			budgets[position] = rule.BudgetOn(position)
		}
		rule.GPUs, rule.CardsMiB = len(cards), budgets
	}
	return rule
}

// limited fits a rule from a larger machine to a job's number of cards.
func limited(rule rules.Rule, cards int) rules.Rule {
	for i, shard := range rule.Shards {
		rule.Shards[i] = limited(shard, cards)
	}
	if rule.GPUs > cards {
		rule.GPUs, rule.CardsMiB = cards, nil
	}
	return rule
}
