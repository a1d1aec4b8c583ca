package rulegen

import (
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// cardBudgets returns a budget for each of a shared test's cards, or nil if one budget suits them
// all. A test that only opens a context on its other cards then reserves little there.
func (d decision) cardBudgets(largest int64) []int64 {
	peaks := d.test.CardsMiB
	if peak, _ := d.test.Peak(); d.policy.OneBudget || len(peaks) < 2 || len(peaks) > d.cards() || slices.Max(peaks) != peak {
		return nil // The peaks do not describe this rule's cards, or the entry was edited by hand.
	}
	hadList := d.previous.Group == rules.Shared && len(d.previous.CardsMiB) == d.cards()
	budgets := make([]int64, d.cards())
	for position := range budgets {
		var peak int64
		if position < len(peaks) {
			peak = peaks[position]
		}
		budgets[position] = d.policy.Budget(peak)
		if kept := d.previous.BudgetOn(position); hadList && kept >= peak && kept <= d.policy.Ceiling(peak) {
			budgets[position] = kept
		}
		if budgets[position] > largest {
			budgets[position] = largest
		}
	}
	if slices.Max(budgets) < largest {
		budgets[slices.Index(peaks, slices.Max(peaks))] = largest
	}
	if !worthSplitting(slices.Min(budgets), largest, hadList) {
		return nil
	}
	d.step("Its peaks on its cards are %v MiB, so each card has a budget of its own.", peaks)
	return budgets
}

// worthSplitting reports whether a part needs so much less than the whole that it gets a budget of
// its own. The threshold is a half, and three quarters for a rule that is split already.
func worthSplitting(part, whole int64, isSplit bool) bool {
	return 2*part <= whole || isSplit && 4*part <= 3*whole
}

// shardRules returns a rule for each shard, or nil if the rule of the whole test suits them all.
func (d decision) shardRules(whole rules.Rule) []rules.Rule {
	if d.policy.OneBudget || whole.Group == rules.CPU || whole.GPUs == rules.AllGPUs || len(d.test.Shards) < 2 {
		return nil
	}
	peak, _ := d.test.Peak()
	if !slices.ContainsFunc(d.test.Shards, func(shard profile.Test) bool { return shard.PeakMiB != nil && 2**shard.PeakMiB > peak }) {
		return nil // The peak was raised by hand, or comes from when the test was split in another way.
	}
	isSplit, differ := len(d.previous.Shards) == len(d.test.Shards), false
	shards := make([]rules.Rule, len(d.test.Shards))
	for i, test := range d.test.Shards {
		part := decision{policy: d.policy, test: test, measured: true, cardMiB: d.cardMiB}
		if isSplit {
			part.previous = d.previous.Shards[i]
		}
		rule := part.fromMeasurements()
		if whole.Group == rules.Shared && (rule.Group == rules.Exclusive || rule.MemoryMiB > whole.MemoryMiB) {
			rule = whole
		}
		rule.Reason = ""
		shards[i] = part.withExpectations(rule)
		differ = differ || rule.Group != whole.Group || rule.GPUs != whole.GPUs ||
			rule.Group == rules.Shared && worthSplitting(rule.MemoryMiB, whole.MemoryMiB, isSplit)
	}
	if !differ {
		return nil
	}
	for i, shard := range shards {
		d.step("Shard %d has a rule of its own: %s.", i+1, Describe(shard))
	}
	return shards
}
