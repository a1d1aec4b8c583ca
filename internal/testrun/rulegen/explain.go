package rulegen

import (
	"fmt"
	"strings"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Explain says which rule Derive gives a test, and how it gets there.
func Explain(p *profile.Profile, name string, options Options) string {
	if _, ok := p.Tests[name]; !ok {
		name = rules.PlainLabel(name)
	}
	var steps []string
	test, measured := p.Tests[name]
	if measured && test.Card != "" {
		steps = append(steps, fmt.Sprintf("Measured on %s, driver %s, by the %s method; runs kept: %d.", test.Card, test.Driver, test.Method, len(test.Runs)))
	}
	rule := decide(p, name, cardMemory(p, options), options, &steps)
	if previous, ok := options.Previous.Lookup(name); ok && !previous.SameBinding(rule) {
		steps = append(steps, "The rule in force is stale: "+Describe(previous)+".")
	}
	if similar := similarNames(p, name); !measured && similar != "" {
		steps = append(steps, "The profile has similar names: "+similar+".")
	}
	return fmt.Sprintf("%s: %s (%s)\n  %s\n", phrase.Printable(name), Describe(rule), rule.Reason, strings.Join(steps, "\n  "))
}

// Describe puts what a rule grants into words.
func Describe(rule rules.Rule) string {
	switch {
	case rule.Group == rules.CPU:
		return "cpu, no reservation"
	case rule.Group == rules.Shared && rule.GPUs == 1:
		return fmt.Sprintf("shared, %d MiB on one card", rule.MemoryMiB)
	case len(rule.CardsMiB) > 0:
		return fmt.Sprintf("shared, %s on its %d cards", rules.FormatCardsMiB(rule.CardsMiB), rule.GPUs)
	case rule.Group == rules.Shared:
		return fmt.Sprintf("shared, %d MiB on each of %d cards", rule.MemoryMiB, rule.GPUs)
	case rule.GPUs == rules.AllGPUs:
		return "exclusive, all cards"
	case rule.GPUs == 1:
		return "exclusive, one card"
	}
	return fmt.Sprintf("exclusive, %d cards", rule.GPUs)
}

func similarNames(p *profile.Profile, name string) string {
	const limit = 5
	var similar []string
	for _, other := range p.Names() {
		if len(similar) < limit && strings.Contains(strings.ToLower(other), strings.ToLower(name)) {
			similar = append(similar, phrase.Printable(other))
		}
	}
	return strings.Join(similar, ", ")
}

// Summary counts a set's tests by group, and how many rules differ from those in force, if any.
func Summary(set, previous *rules.Set) string {
	groups := map[rules.Group]int{}
	changed := 0
	for name, rule := range set.Tests {
		groups[rule.Group]++
		if old, ok := previous.Lookup(name); !ok || !old.SameBinding(rule) {
			changed++
		}
	}
	text := fmt.Sprintf("%d cpu, %d shared, %d exclusive", groups[rules.CPU], groups[rules.Shared], groups[rules.Exclusive])
	if previous == nil {
		return text
	}
	return fmt.Sprintf("%s; %d new or changed", text, changed)
}
