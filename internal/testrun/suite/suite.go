// Package suite lists the tests of a command file, a CTest build folder or a pytest path, and
// judges how a run of one ended.
//
// Listing never runs a test. Names are unique within a list, dependencies name only tests of the
// same list, and they hold no cycle. A CTest test keeps the meaning that ctest gives its
// properties. Scheduling and running belong to package runner.
package suite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// AllCards is the value of Test.Cards for a test that asks for every card of the job.
const AllCards = -1

// NoTimeout is the value of Test.Timeout for a test that refuses any default limit.
const NoTimeout time.Duration = -1

// Test is one process to run, and the terms on which it runs.
type Test struct {
	Name   string
	Argv   []string
	Dir    string // Empty for the caller's own folder.
	Labels []string

	// Timeout is 0 where the suite leaves the limit to the caller, or NoTimeout.
	Timeout time.Duration
	// DefaultTimeout is the suite's own limit for when neither the test nor the caller sets one.
	DefaultTimeout time.Duration
	// Deadline, if set, replaces the time limit once the output matches.
	Deadline *Deadline
	Disabled bool

	// After names the tests that must have ended, however, before this one starts.
	After []string
	// Requires is the part of After that must not have failed: the setups of this test's fixtures.
	Requires []string
	Fixtures Fixtures

	Serial     bool     // No other test of the suite may run beside this one.
	Locks      []string // No two holders of a lock run at once.
	Processors int      // Job slots taken; 0 counts as 1.
	// Cards is the number of whole cards that the suite itself asks for, or AllCards. It is 0
	// where the suite does not say.
	Cards int
	// Resources is the number of slots that the test takes of each type of CTest resource, other
	// than GPUs. Capacity says how many there are. Prepare waits for them, so a scheduler that
	// counts them only avoids that wait.
	Resources map[string]int

	criteria       criteria
	environment    environment
	requiredFiles  []string
	pytestItems    []pytestItem // What a pytest process must run.
	resourceGroups []resourceGroup
	pool           *resourcePool // Nil unless the test has resourceGroups to take from it.
	generatedSpec  string        // The resource specification file that the test writes.
	// locate finds the command of a test whose program did not exist yet when it was listed.
	locate func(context.Context) ([]string, error)
}

// Command is a test that is ready to start.
type Command struct {
	Argv []string
	Dir  string
	Env  []string

	release      func()
	helperFolder string // Of a pytest command.
}

// Release gives back the resources that Prepare took for the test. Call it once the test has ended.
func (c Command) Release() {
	if c.release != nil {
		c.release()
	}
}

// Prepare checks what the test needs at the moment it is due, since an earlier test may have made
// it, applies the test's settings to the environment base, and waits for its Resources. An error
// says why the test cannot run, which counts as its failure.
func (t *Test) Prepare(ctx context.Context, base []string) (Command, error) {
	if t.Dir != "" {
		if info, err := os.Stat(t.Dir); err != nil || !info.IsDir() {
			return Command{}, fmt.Errorf("the working folder %s does not exist", t.Dir)
		}
	}
	for _, file := range t.requiredFiles {
		if _, err := os.Stat(within(t.Dir, file)); errors.Is(err, fs.ErrNotExist) {
			return Command{}, fmt.Errorf("the required file %s does not exist", file)
		}
	}
	env, err := t.environment.apply(base)
	if err != nil {
		return Command{}, err
	}
	argv := t.Argv
	if len(argv) == 0 && t.locate != nil {
		if argv, err = t.locate(ctx); err != nil {
			return Command{}, err
		}
	}
	if len(argv) == 0 {
		return Command{}, errors.New("its program was not found: is it built, and for this configuration (-C)?")
	}
	if t.pytestItems != nil {
		return withHelper(Command{Argv: argv, Dir: t.Dir, Env: env}, t.pytestItems)
	}
	if t.pool == nil {
		return Command{Argv: argv, Dir: t.Dir, Env: env}, nil
	}
	granted, release, err := t.pool.acquire(ctx, t.resourceGroups)
	return Command{Argv: argv, Dir: t.Dir, Env: slices.Concat(env, granted), release: release}, err
}

// Sets returns the value that the test's own properties give a variable, if they do.
func (t *Test) Sets(variable string) (value string, set bool) {
	env, _ := t.environment.apply(nil)
	for _, entry := range env {
		if value, set = strings.CutPrefix(entry, variable+"="); set {
			return value, true
		}
	}
	return "", false
}

// TimeLimit is the test's limit given the caller's default, or 0 for none.
func (t *Test) TimeLimit(fallback time.Duration) time.Duration {
	switch {
	case t.Timeout == NoTimeout:
		return 0
	case t.Timeout > 0:
		return t.Timeout
	case fallback > 0:
		return fallback
	}
	return t.DefaultTimeout
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// namer makes names unique: the second "a" becomes "a #2".
type namer map[string]int

func (n namer) unique(name string) string {
	candidate := name
	for n[candidate] > 0 {
		n[name]++
		candidate = fmt.Sprintf("%s #%d", name, n[name])
	}
	n[candidate] = 1
	return candidate
}
