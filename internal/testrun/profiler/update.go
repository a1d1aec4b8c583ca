package profiler

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

// IsFile reports whether a path is, or can become, a regular file, unlike /dev/stdout.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

// LoadOrNew reads a profile. A file that is missing, empty or a device holds no tests.
func LoadOrNew(path string) (*profile.Profile, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() && info.Size() == 0 {
		return profile.New(), nil
	}
	return profile.Load(path)
}

// Update changes a profile file, while other updates of that folder wait.
func Update(path string, change func(*profile.Profile)) error {
	// The lock is on the folder because the file is replaced. Without it the write is still atomic.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		defer func() { _ = folder.Close() }()
		_ = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
	}
	p, err := LoadOrNew(path)
	if err != nil {
		return err
	}
	change(p)
	return p.Save(path)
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

func (c Changes) String() string {
	return fmt.Sprintf("%s (%d new, %d removed, %d with a higher peak, %d with a lower)", phrase.Plural(c.tests, "test"), c.added, c.removed, c.rose, c.fell)
}
