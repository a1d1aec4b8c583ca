package runner

import (
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// needsOf returns the rule that each test runs under.
func (o *Options) needsOf(tests []suite.Test) []rules.Rule {
	needs := make([]rules.Rule, len(tests))
	for i := range tests {
		rule, known := o.Rule(tests[i].Name)
		if !known {
			rule = rules.Unmeasured()
			if tests[i].Cards == 0 {
				rule.GPUs = o.UnmeasuredGPUs
			}
		}
		needs[i] = withLabel(rule, tests[i].Cards)
		if tests[i].Disabled || o.unmanaged {
			needs[i] = rules.Rule{Group: rules.CPU}
		}
	}
	return needs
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

// typicalSeconds is the guess for a test that was never timed: the median of those that were.
func typicalSeconds(needs []rules.Rule) float64 {
	var known []float64
	for _, rule := range needs {
		if rule.Seconds > 0 {
			known = append(known, rule.Seconds)
		}
	}
	if len(known) == 0 {
		return 1
	}
	slices.Sort(known)
	return known[len(known)/2]
}
