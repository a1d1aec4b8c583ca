package suite

// This is the --pytest of `gpuci run` and `gpuci profile`, which start a process for each file or test.
// `gpuci test --pytest` and `pytest --gpuci` use package pytest instead.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// usePlugin ends the messages about what a process for each file cannot do.
const usePlugin = "`gpuci test --pytest` and `pytest --gpuci` do not have this limit"

// pytestOutputWait is how long a process that a conftest.py leaves behind may keep pytest's output open.
const pytestOutputWait = time.Second

// collection is the listing that pytest_helper.py writes.
type collection struct {
	Root, Ini string   // pytest's root folder, and its configuration file if it has one.
	Paths     []string // The paths on pytest's command line. Those of --pytest come last.
	Items     []pytestItem

	Filtered        bool // Some tests were deselected.
	Coverage, JUnit bool // --cov and --junitxml were given.
}

// pytestItem is a test, or a file that failed to import or skipped itself.
type pytestItem struct {
	ID     string   `json:"id"`
	File   string   `json:"file"`
	Module bool     `json:"module"` // It is such a file.
	Skips  bool     `json:"skips"`  // It is known to skip with all the cards.
	Groups []string `json:"groups"` // Its xdist_group markers.
}

// pytestPaths is the flag --pytest, which may be repeated.
type pytestPaths Source

func (p *pytestPaths) Set(path string) error {
	if p.Pytest == "" {
		p.Pytest = path
	} else {
		p.morePytest = append(p.morePytest, path)
	}
	return nil
}

func (p *pytestPaths) String() string { return strings.Join((*Source)(p).PytestPaths(), " ") }

func (*pytestPaths) Type() string { return "string" }

// PytestPaths returns the value of each --pytest.
func (s *Source) PytestPaths() []string { return append([]string{s.Pytest}, s.morePytest...) }

// PytestWords returns the command that starts pytest.
func (s *Source) PytestWords() []string {
	var words []string
	for _, match := range commandWord.FindAllStringSubmatch(s.PytestCommand, -1) {
		words = append(words, match[1]+match[2])
	}
	if len(words) == 0 {
		return []string{"pytest"}
	}
	return words
}

// commandWord allows double quotes around a word, for a path such as C:\Program Files\Python\python.exe.
var commandWord = regexp.MustCompile(`"([^"]*)"|(\S+)`)

// Partial reports whether a process may run only some of its file's tests. The whole file may then need
// more than was measured. List must have been called.
func (s *Source) Partial() bool { return len(s.Arguments) > 0 || s.pytestFiltered }

// listPytest names each test by its node ID, which is relative to pytest's root folder.
func (s *Source) listPytest(ctx context.Context) ([]Test, error) {
	found, err := s.collect(ctx)
	if err != nil {
		return nil, err
	}
	if len(found.Paths) > len(s.PytestPaths()) {
		return nil, fmt.Errorf("pytest's arguments name the path %s too, so every process would run it: "+
			"give each path a --pytest of its own", found.Paths[0])
	}
	tests := s.divide(found)
	s.pytestFiltered = found.Filtered || strings.Contains(strings.Join(s.PytestPaths(), " "), "::")
	switch {
	case len(tests) < 2:
	case found.Coverage:
		return nil, errors.New("--cov: each process would report only its own coverage, and judge --cov-fail-under by it: " +
			"add -- --no-cov; " + usePlugin)
	case found.JUnit:
		s.Warnings = append(s.Warnings, "each process overwrites pytest's --junitxml file, so it will hold only the last one's tests; "+usePlugin)
	}
	if len(found.Items) > len(tests) || len(tests) > 1 {
		s.Warnings = append(s.Warnings, s.pytestCaveat())
	}
	return tests, nil
}

func (s *Source) pytestCaveat() string {
	caveat := "each pytest process pays for its imports, which \"one at a time\" counts and plain pytest would not"
	if !s.PerTest {
		caveat += ", and results and JUnit have one case for each file"
	}
	return caveat + "; " + usePlugin
}

// divide returns a Test for each file, or with --per-test for each item. Those that have items of one
// xdist_group share a lock, and so never run together.
func (s *Source) divide(found *collection) (tests []Test) {
	command := slices.Concat(s.PytestWords(), found.rootOptions(), s.Arguments)
	var selector string
	if len(s.morePytest) == 0 {
		_, selector = splitNodeID(s.Pytest)
	}
	positions, names := map[string]int{}, namer{}
	for _, item := range found.Items {
		name, inner := splitNodeID(item.ID)
		if !s.PerTest {
			inner = selector
		}
		target := item.File + inner
		if _, seen := positions[target]; !seen {
			positions[target] = len(tests)
			tests = append(tests, Test{
				Name:     names.unique(cmp.Or(name, filepath.Base(item.File)) + inner),
				Argv:     append(slices.Clone(command), target),
				criteria: criteria{pytest: true},
			})
		}
		test := &tests[positions[target]]
		test.pytestItems = append(test.pytestItems, item)
		for _, group := range item.Groups {
			if lock := "xdist_group " + group; !slices.Contains(test.Locks, lock) {
				test.Locks = append(test.Locks, lock)
			}
		}
	}
	return tests
}

// splitNodeID splits "dir/a.py::B::c" into "dir/a.py" and "::B::c".
func splitNodeID(id string) (file, inner string) {
	file, _, _ = strings.Cut(id, "::")
	return file, id[len(file):]
}

// rootOptions are the options that give a run of one file the configuration and conftest.py files of a
// run of the whole suite; pytest would otherwise work them out from that file's folder.
func (c *collection) rootOptions() []string {
	if c.Ini != "" {
		return []string{"--rootdir=" + c.Root, "-c", c.Ini}
	}
	return []string{"--rootdir=" + c.Root, "--confcutdir=" + c.Root}
}

// collect has pytest list the tests. Importing them may use a GPU, so it runs under s.Reserve.
func (s *Source) collect(ctx context.Context) (*collection, error) {
	for _, nodeID := range s.PytestPaths() {
		path, _ := splitNodeID(nodeID)
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("%w; this command takes no package names (--pyargs), but `pytest --gpuci` does", err)
		}
	}
	env := os.Environ()
	if s.Reserve != nil {
		reserved, release, err := s.Reserve(ctx, env)
		if err != nil {
			return nil, err
		}
		defer release()
		env = reserved
	}
	listing, err := withHelper(Command{Argv: slices.Concat(s.PytestWords(), []string{"--collect-only", "-q"}, s.Arguments, s.PytestPaths()), Env: env}, nil)
	if err != nil {
		return nil, err
	}
	defer listing.Release()
	cmd := exec.CommandContext(ctx, listing.Argv[0], listing.Argv[1:]...)
	cmd.Env, cmd.WaitDelay = listing.Env, pytestOutputWait
	output, runErr := cmd.CombinedOutput()
	if errors.Is(runErr, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s is not on PATH; --pytest-command names another way to start pytest", listing.Argv[0])
	}
	var found collection
	text, err := os.ReadFile(filepath.Join(listing.helperFolder, "listing.json"))
	if err == nil {
		err = json.Unmarshal(text, &found)
	}
	if err != nil || !found.isComplete(cmd.ProcessState.ExitCode()) {
		return nil, fmt.Errorf("pytest could not list the tests (%w):\n%s", cmp.Or(runErr, err), bytes.TrimSpace(output))
	}
	return &found, nil
}

// isComplete reports whether a listing can be used, given pytest's exit status. That is 1 or 2 after a
// file has failed to import, which will fail the run too. With no such file, the same statuses mean that
// something stopped the collection, and tests may be missing.
func (c *collection) isComplete(status int) bool {
	if status == 1 || status == 2 {
		return slices.ContainsFunc(c.Items, func(item pytestItem) bool { return item.Module && !item.Skips })
	}
	return status == 0 || status == pytestNothingCollected
}
