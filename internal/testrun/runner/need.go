package runner

import (
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// need is the rule that a test runs under, and what else its scheduling depends on.
type need struct {
	rules.Rule
	pooled bool // It has no budget, and runs beside others like it on all the cards.
	first  bool // It failed last time.
	alone  bool // No other test runs beside it.
	skips  bool // A skip on all the cards is what it usually does.
}

func (o *Options) needsOf(tests []suite.Test) []need {
	needs := make([]need, len(tests))
	for i := range tests {
		needs[i] = o.needOf(&tests[i])
	}
	return needs
}

func (o *Options) needOf(test *suite.Test) need {
	if test.Disabled {
		return need{Rule: rules.Rule{Group: rules.CPU}}
	}
	known := o.Known(test.Name)
	n := need{Rule: known.Rule, first: known.Failed, skips: known.Skips, alone: known.Alone}
	expectations := rules.Rule{Seconds: n.Seconds, CPUs: n.CPUs, HostMemoryMiB: n.HostMemoryMiB}
	switch {
	case o.noCards:
		n.Rule, n.Group = expectations, rules.CPU
		return n
	case !known.Measured:
		n.Rule, n.Group = expectations, rules.Exclusive
		if test.Cards == 0 {
			n.GPUs, n.pooled = o.UnmeasuredGPUs, o.ShareUnmeasured && o.UnmeasuredGPUs == 0
		}
	}
	n.Rule = withLabel(n.Rule, test.Cards)
	return n
}

// withLabel gives a test the cards that its label asks for. A test that was measured to use more
// keeps them, and one that was measured to fit beside others still shares, unless it asks for all.
func withLabel(rule rules.Rule, cards int) rules.Rule {
	switch {
	case cards == 0:
	case cards == suite.AllCards:
		rule.Group, rule.MemoryMiB, rule.GPUs = rules.Exclusive, 0, rules.AllGPUs
	case rule.Group == rules.CPU:
		rule.Group, rule.GPUs = rules.Exclusive, cards
	default:
		rule.GPUs = max(rule.GPUs, cards)
	}
	return rule
}

// lesserMiB is the largest of a shared test's budgets but one, or 0 if they are all alike.
func (n *need) lesserMiB() int64 {
	if len(n.CardsMiB) < 2 || len(n.CardsMiB) != n.GPUs {
		return 0
	}
	return slices.Sorted(slices.Values(n.CardsMiB))[len(n.CardsMiB)-2]
}

// swapLargest converts between two orders of a test's cards: the one in which the test sees them, and
// the queue's, in which the card with the largest budget comes first.
func (n *need) swapLargest(cards []int) []int {
	if len(cards) == 0 || len(cards) != len(n.CardsMiB) {
		return cards
	}
	cards, largest := slices.Clone(cards), slices.Index(n.CardsMiB, slices.Max(n.CardsMiB))
	cards[0], cards[largest] = cards[largest], cards[0]
	return cards
}

// typicalSeconds is the guess for a test that was never timed: the median of those that were.
func typicalSeconds(needs []need) float64 {
	var known []float64
	for i := range needs {
		if needs[i].Seconds > 0 {
			known = append(known, needs[i].Seconds)
		}
	}
	if len(known) == 0 {
		return 1
	}
	slices.Sort(known)
	return known[len(known)/2]
}
