// Package cache is what `gpuci test` remembers from one run to the next.
//
// For each test it keeps a profile entry for each card model, the last verdict, and how often the
// test passed only when it was run alone. Recall turns that into rules, and Learn folds a run in.
// Jobs and suites may share one folder. Trouble with the folder is never an error: it costs what was
// learnt, and a notice.
package cache

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
)

const (
	// DefaultDir is the cache's folder unless the user names another.
	DefaultDir = ".gpuci_cache"
	// Variable is the environment variable that names the folder.
	Variable = "GPUCI_CACHE"
)

// Options say which cache to use, and for what.
type Options struct {
	Dir string // The default is DefaultDir.
	// Suite names the set of tests that a whole run lists, such as "ctest build". A run forgets only
	// tests of its own suite. Figures are shared by all suites that have a test of that name.
	Suite string
	// Profile is the path of a profile to start from, or "". It is only read.
	Profile   string
	Overrides *rulegen.Overrides // It may be nil.
	// Notice is told of trouble with the folder, once for each kind. It may be nil.
	Notice func(message string)
}

// Cache is an open cache. It holds no file and no lock between calls.
type Cache struct {
	options Options
	store   store
	start   *profile.Profile // nil without Options.Profile
	// startNames lists the profile's tests whose names change at each link, by their stable name.
	startNames map[string][]string

	mutex   sync.Mutex
	noticed map[string]bool
}

// Open prepares a cache, which need not exist yet. Its only error is a profile that cannot be read.
func Open(options Options) (*Cache, error) {
	c := &Cache{options: options, store: store{cmp.Or(options.Dir, DefaultDir)}, noticed: map[string]bool{}}
	if options.Profile == "" {
		return c, nil
	}
	var err error
	if c.start, err = profile.Load(options.Profile); err != nil {
		return nil, err
	}
	c.startNames = map[string][]string{}
	for name := range maps.Keys(c.start.Tests) {
		if stable := StableName(name); stable != name {
			c.startNames[stable] = append(c.startNames[stable], name)
		}
	}
	for _, names := range c.startNames {
		slices.Sort(names)
	}
	return c, nil
}

// Profile returns the profile that Options named, or nil.
func (c *Cache) Profile() *profile.Profile { return c.start }

// startFor returns the starting profile's entry for a test. If the test's name has changed since,
// it is the largest of the entries that it could be.
func (c *Cache) startFor(name string) (test profile.Test, ok bool) {
	if c.start == nil {
		return test, false
	}
	if test, ok = c.start.Tests[name]; ok {
		return test, true
	}
	for _, former := range c.startNames[StableName(name)] {
		if other := c.start.Tests[former]; !ok || needsMore(other, test) {
			test, ok = other, true
		}
	}
	return test, ok
}

// notice passes on the first message of each format.
func (c *Cache) notice(format string, args ...any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.options.Notice != nil && !c.noticed[format] {
		c.noticed[format] = true
		c.options.Notice(fmt.Sprintf(format, args...))
	}
}

func (c *Cache) noticeDamage(err error) {
	if err != nil {
		c.notice("the cache is damaged or unreadable (%v); the tests that it has lost are measured again", err)
	}
}
