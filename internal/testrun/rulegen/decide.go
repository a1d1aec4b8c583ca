package rulegen

import (
	"cmp"
	"fmt"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// decision holds what one test's rule is made from. A rule's reason has no figures, so that noise
// never changes it. The figures go into the steps that Explain prints.
type decision struct {
	policy   Policy
	test     profile.Test
	measured bool
	cardMiB  int64      // 0 if unknown
	previous rules.Rule // zero if there is none
	steps    *[]string  // nil unless the decision is being explained
}

// Decide makes the rule for one entry of a profile.
func Decide(name string, test profile.Test, options Options) rules.Rule {
	return decision{test: test, measured: true}.decide(name, options)
}

func decide(p *profile.Profile, name string, cardMiB int64, options Options, steps *[]string) rules.Rule {
	d := decision{cardMiB: cardMiB, steps: steps}
	d.test, d.measured = p.Tests[name]
	return d.decide(name, options)
}

func (d decision) decide(name string, options Options) rules.Rule {
	d.policy = options.Policy
	d.cardMiB = cmp.Or(d.policy.CardMemoryMiB, d.test.CardMemoryMiB, d.cardMiB)
	if previous, ok := options.Previous.Lookup(name); ok {
		d.previous = previous
	}
	rule := d.fromMeasurements()
	if override := options.Overrides.find(name); override != nil {
		rule = d.overridden(rule, override)
	} else {
		rule.Shards = d.shardRules(rule)
	}
	return d.withExpectations(rule)
}

func (d decision) step(format string, args ...any) {
	if d.steps != nil {
		*d.steps = append(*d.steps, fmt.Sprintf(format, args...))
	}
}

func (d decision) fromMeasurements() rules.Rule {
	peak, known := d.test.Peak()
	switch {
	case !d.measured:
		d.step("It is not in the profile, so it gets every card until it has been measured.")
		return rules.Unmeasured()
	case d.test.Failure != "":
		d.step("It failed while measured (%s), so its needs are not known. %d passing runs clear that.", d.test.Failure, profile.PassesToForgive)
		return exclusive(rules.AllGPUs, "failed while measured")
	case !known || peak == 0 && d.test.GPUs > 0:
		d.step("Its peak is unknown: %s.", cmp.Or(d.test.Unknown, "the profile gives none"))
		return exclusive(rules.AllGPUs, "its peak is unknown")
	case peak == 0:
		d.step("It touched no GPU in any run.")
		return rules.Rule{Group: rules.CPU, Reason: "touches no GPU"}
	case d.tooLarge(peak):
		return exclusive(d.cards(), "needs most of a card")
	case d.busy():
		return exclusive(d.cards(), "keeps the GPU busy")
	}
	budget := d.budget(peak)
	return rules.Rule{Group: rules.Shared, MemoryMiB: budget, GPUs: d.cards(), CardsMiB: d.cardBudgets(budget), Reason: "fits beside others"}
}

func exclusive(gpus int, reason string) rules.Rule {
	return rules.Rule{Group: rules.Exclusive, GPUs: gpus, Reason: reason}
}

func (d decision) cards() int {
	return max(1, d.test.GPUs)
}

func (d decision) tooLarge(peak int64) bool {
	if d.cardMiB == 0 {
		d.step("The card's size is unknown, so no peak counts as too large; --card-memory gives it.")
		return false
	}
	d.step("Its peak of %d MiB is %.1f%% of a %d MiB card; above %d%% a test is exclusive.",
		peak, 100*float64(peak)/float64(d.cardMiB), d.cardMiB, LargePercent)
	switch {
	case d.keepsBudget(peak) && d.previous.MemoryMiB <= d.cardMiB:
		return false
	case 100*peak > LargePercent*d.cardMiB:
		return true
	case d.policy.Budget(peak) > d.cardMiB:
		d.step("With headroom it would not fit the card.")
		return true
	case d.wasExclusive() && 100*peak > (LargePercent-LargeBand)*d.cardMiB:
		d.step("It is exclusive now, and stays so above %d%%.", LargePercent-LargeBand)
		return true
	}
	return false
}

// wasExclusive reports whether the rule in force is exclusive because of a measurement. A rule with
// all the cards is not: it only means that the test's needs were unknown.
func (d decision) wasExclusive() bool {
	return d.previous.Group == rules.Exclusive && d.previous.GPUs != rules.AllGPUs
}

func (d decision) busy() bool {
	if d.test.Utilization == nil || d.policy.BusyPercent > 100 {
		return false
	}
	mean, threshold := d.test.Utilization.GPUMean, d.policy.BusyPercent
	d.step("Its mean GPU utilisation is %d%%; from %d%% a test is exclusive.", mean, threshold)
	switch {
	case d.previous.Group == rules.Shared && mean >= threshold && mean < min(threshold+BusyBand, 100):
		d.step("It is shared now, and stays so below %d%%.", min(threshold+BusyBand, 100))
		return false
	case d.wasExclusive() && mean < threshold && mean >= max(threshold-BusyBand, 1):
		d.step("It is exclusive now, and stays so down to %d%%.", max(threshold-BusyBand, 1))
		return true
	}
	return mean >= threshold
}

func (d decision) keepsBudget(peak int64) bool {
	return d.previous.Group == rules.Shared && peak <= d.previous.MemoryMiB && d.previous.MemoryMiB <= d.policy.Ceiling(peak)
}

func (d decision) budget(peak int64) int64 {
	fresh := d.policy.Budget(peak)
	d.step("The peak plus %g%% headroom, rounded up to %d MiB, is %d MiB.", d.policy.HeadroomPercent, StepMiB, fresh)
	if d.previous.Group != rules.Shared || d.previous.MemoryMiB == fresh {
		return fresh
	}
	if !d.keepsBudget(peak) || d.cardMiB > 0 && d.previous.MemoryMiB > d.cardMiB {
		d.step("The budget in force, %d MiB, is outside the band of %d to %d MiB, and is replaced.", d.previous.MemoryMiB, peak, d.policy.Ceiling(peak))
		return fresh
	}
	d.step("The budget in force, %d MiB, is within the band of %d to %d MiB, and is kept.", d.previous.MemoryMiB, peak, d.policy.Ceiling(peak))
	return d.previous.MemoryMiB
}

// overridden applies an override to the rule that the measurements gave.
func (d decision) overridden(measured rules.Rule, o *override) rules.Rule {
	d.step("%s matches it with %s: %s", o.where(), o.pattern.text, o.reason)
	rule := rules.Rule{Group: cmp.Or(o.group, measured.Group), GPUs: measured.GPUs, Reason: "pinned: " + o.reason}
	if rule.Group == rules.CPU && o.gpus == nil {
		rule.GPUs = 0
		return rule
	}
	if rule.Group == rules.CPU {
		rule.Group = rules.Exclusive // it is given cards, and nothing says how much of them it needs
	}
	if measured.Group == rules.CPU || rule.Group == rules.Shared {
		rule.GPUs = d.cards()
	}
	rule.GPUs = *cmp.Or(o.gpus, &rule.GPUs)
	if rule.Group == rules.Shared {
		if rule.MemoryMiB = cmp.Or(o.memoryMiB, measured.MemoryMiB); rule.MemoryMiB > 0 {
			return rule
		}
		peak, known := d.test.Peak()
		if !known {
			d.step("That gives no budget, and none was measured, so the test cannot be shared yet.")
			return measured
		}
		rule.MemoryMiB = d.budget(peak)
	}
	return rule
}
