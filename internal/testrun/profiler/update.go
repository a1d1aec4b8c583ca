package profiler

import (
	"fmt"
	"maps"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

// Replace puts the entries of one profile in place of those in another. With prune it also removes
// the tests that are not in the suite.
func Replace(p, measured *profile.Profile, suite []string, prune bool) Changes {
	return Track(p, func() {
		maps.Copy(p.Tests, measured.Tests)
		if prune {
			Prune(p, suite)
		}
	})
}

// Prune removes the tests that are not in the suite.
func Prune(p *profile.Profile, suite []string) {
	kept := map[string]profile.Test{}
	for _, name := range suite {
		if test, ok := p.Tests[name]; ok {
			kept[name] = test
		}
	}
	p.Tests = kept
}

// Changes counts what an update did to a profile's tests.
type Changes struct {
	tests, added, removed, rose, fell int
}

// Track calls change, and counts what it does to the profile.
func Track(p *profile.Profile, change func()) Changes {
	before := maps.Clone(p.Tests)
	change()
	c := Changes{tests: len(p.Tests)}
	for name, test := range p.Tests {
		old, present := before[name]
		switch {
		case !present:
			c.added++
		case old.PeakMiB == nil || test.PeakMiB == nil:
		case *test.PeakMiB > *old.PeakMiB:
			c.rose++
		case *test.PeakMiB < *old.PeakMiB:
			c.fell++
		}
	}
	c.removed = len(before) + c.added - c.tests
	return c
}

// WithUntouched adds to the total the tests that the update did not read.
func (c Changes) WithUntouched(others int) Changes {
	c.tests += others
	return c
}

func (c Changes) String() string {
	return fmt.Sprintf("%s (%d new, %d removed, %d with a higher peak, %d with a lower)", phrase.Plural(c.tests, "test"), c.added, c.removed, c.rose, c.fell)
}
