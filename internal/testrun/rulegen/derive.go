package rulegen

import (
	"cmp"
	"math"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Options are what rules depend on besides the profile.
type Options struct {
	Policy    Policy
	Overrides *Overrides // may be nil
	Previous  *rules.Set // the rules in force; may be nil
	// Tests, unless nil, names the whole suite: tests that the profile lacks get a rule too, and
	// those that are gone get none.
	Tests []string
}

// Derive makes the rules for a profile.
func Derive(p *profile.Profile, options Options) *rules.Set {
	set := rules.New()
	set.CardMemoryMiB = cardMemory(p, options)
	for _, name := range names(p, options) {
		set.Tests[name] = decide(p, name, set.CardMemoryMiB, options, nil)
	}
	return set
}

func names(p *profile.Profile, options Options) []string {
	if options.Tests != nil {
		return options.Tests
	}
	all := p.Names()
	for _, name := range options.Overrides.names() {
		if _, measured := p.Tests[name]; !measured {
			all = append(all, name)
		}
	}
	return all
}

// cardMemory returns the size of the card that most tests were measured on, or 0 if none says.
func cardMemory(p *profile.Profile, options Options) int64 {
	if options.Policy.CardMemoryMiB > 0 {
		return options.Policy.CardMemoryMiB
	}
	votes := map[int64]int{}
	var winner int64
	for _, test := range p.Tests {
		if size := test.CardMemoryMiB; size > 0 {
			votes[size]++
			if cmp.Or(cmp.Compare(votes[size], votes[winner]), cmp.Compare(size, winner)) > 0 {
				winner = size
			}
		}
	}
	// A card's usable size changes a little with the driver's release, so a size within 2% is kept.
	if options.Previous != nil && math.Abs(float64(options.Previous.CardMemoryMiB-winner)) <= 0.02*float64(winner) {
		return options.Previous.CardMemoryMiB
	}
	return winner
}
