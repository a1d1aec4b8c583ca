package suite

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/exit"
)

// Source says where the tests are and which of them to take. Exactly one of CTest, Preset,
// Pytest and Commands is set.
type Source struct {
	CTest    string // A configured build folder.
	Preset   string // A CTest preset of the current folder.
	Pytest   string // A file, folder or node ID.
	Commands string // A command file.

	// Include and Exclude are searched for in names: by ctest for its tests, else as Go expressions.
	Include, Exclude string

	Labels, ExcludeLabels []string // CTest only.
	Config                string   // CTest only.
	ResourceSpec          string   // CTest only.

	PerTest       bool     // pytest only: a process for each test instead of each file.
	PytestCommand string   // pytest only: words that start pytest.
	Arguments     []string // pytest only: what the user put after "--".

	// Warnings is set by List: what the user should know about the suite.
	Warnings []string

	// Reserve, if set, holds the job's cards while pytest imports the tests to list them, and returns
	// the environment to do that in.
	Reserve func(ctx context.Context, base []string) (env []string, release func(), err error)

	morePytest     []string // Each further --pytest.
	pytestFiltered bool     // Its listing left tests out.
	relisting      sync.Mutex
}

// AddFlags registers the flags that fill the source, all but Arguments.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.CTest, "ctest", "", "take the tests of the CMake build folder `DIR`")
	flags.StringVar(&s.Preset, "preset", "", "take the tests of the current folder's CTest preset `NAME`")
	flags.Var((*pytestPaths)(s), "pytest", "take the pytest tests under `PATH`, which may be repeated; arguments after -- go to pytest")
	flags.StringVar(&s.Commands, "commands", "", "take the tests in `FILE`, one a line: COMMAND or NAME<tab>COMMAND")
	flags.StringVarP(&s.Include, "tests-regex", "R", "", "take only tests whose name matches `REGEX`")
	flags.StringVarP(&s.Exclude, "exclude-regex", "E", "", "leave out tests whose name matches `REGEX`")
	flags.StringArrayVarP(&s.Labels, "label-regex", "L", nil, "CTest: take only tests with a label that matches `REGEX`; repeat to require several")
	flags.StringArrayVar(&s.ExcludeLabels, "label-exclude", nil, "CTest: leave out tests with a label that matches `REGEX`")
	flags.StringVarP(&s.Config, "build-config", "C", "", "CTest: the `CONFIG` of a multi-configuration build")
	flags.StringVar(&s.ResourceSpec, "resource-spec-file", "", "CTest: the `FILE` of resources other than GPUs, for RESOURCE_GROUPS")
	flags.BoolVar(&s.PerTest, "per-test", false, "pytest: start a process for each test instead of each file")
	flags.StringVar(&s.PytestCommand, "pytest-command", "", "pytest: the `COMMAND` that starts it, such as \"python -m pytest\" (default \"pytest\")")
}

// Given reports whether any of --ctest, --preset, --pytest and --commands is set.
func (s *Source) Given() bool { return s.isCTest() || s.Pytest != "" || s.Commands != "" }

// Filtered reports whether the flags may leave tests out. A preset's own filters do not count: it is
// a suite of its own.
func (s *Source) Filtered() bool {
	return s.Include != "" || s.Exclude != "" || len(s.Labels)+len(s.ExcludeLabels) > 0
}

func (s *Source) isCTest() bool { return s.CTest != "" || s.Preset != "" }

// String is the source as the user would type it.
func (s *Source) String() string {
	switch {
	case s.CTest != "":
		return "--ctest " + s.CTest
	case s.Preset != "":
		return "--preset " + s.Preset
	case s.Pytest != "":
		return "--pytest " + strings.Join(s.PytestPaths(), " --pytest ")
	}
	return "--commands " + s.Commands
}

// List returns the selected tests. Selecting none is an error, and every error but cancellation
// asks for the exit status of bad input.
func (s *Source) List(ctx context.Context) ([]Test, error) {
	if err := s.check(); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	tests, err := s.list(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("interrupted while listing tests: %w", ctx.Err())
	case errors.As(err, new(*exit.Error)):
		return nil, err
	case err != nil:
		return nil, exit.With(exit.Usage, err)
	case len(tests) == 0:
		return nil, exit.Usagef("%s: no tests were selected", s)
	case !slices.ContainsFunc(tests, func(t Test) bool { return !t.Disabled }):
		return nil, exit.Usagef("%s: no tests were selected but disabled ones", s)
	}
	return tests, nil
}

func (s *Source) list(ctx context.Context) (tests []Test, err error) {
	s.Warnings = nil
	if s.isCTest() {
		tests, err = s.listCTest(ctx)
		return tests, s.blame(err)
	}
	keep, err := s.NameFilter()
	if err != nil {
		return nil, err
	}
	if s.Pytest != "" {
		tests, err = s.listPytest(ctx)
		err = s.blame(err)
	} else {
		tests, err = ReadCommands(ctx, s.Commands)
	}
	return Select(tests, keep), err
}

func (s *Source) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s, err)
}

// NameFilter returns the check that -R and -E make of a test that does not come from CTest.
func (s *Source) NameFilter() (func(*Test) bool, error) {
	include, err := regexp.Compile(s.Include)
	if err != nil {
		return nil, fmt.Errorf("-R: %w", err)
	}
	exclude, err := regexp.Compile(s.Exclude)
	if err != nil {
		return nil, fmt.Errorf("-E: %w", err)
	}
	return func(t *Test) bool {
		return include.MatchString(t.Name) && (s.Exclude == "" || !exclude.MatchString(t.Name))
	}, nil
}

func (s *Source) check() error {
	given := slices.DeleteFunc([]string{s.CTest, s.Preset, s.Pytest, s.Commands}, func(path string) bool { return path == "" })
	switch {
	case s.CTest != "" && s.Preset != "":
		return errors.New("a preset names its own build folder: give --preset without --ctest")
	case len(given) != 1:
		return errors.New("give exactly one of --ctest DIR, --pytest PATH and --commands FILE")
	case !s.isCTest() && s.ResourceSpec != "":
		return errors.New("--resource-spec-file needs --ctest")
	case !s.isCTest() && (len(s.Labels)+len(s.ExcludeLabels) > 0 || s.Config != ""):
		return errors.New("-L, --label-exclude and -C need --ctest; for pytest's markers, write -- -m EXPRESSION")
	case s.Pytest == "" && (s.PerTest || s.PytestCommand != ""):
		return errors.New("--per-test and --pytest-command need --pytest")
	case s.Pytest == "" && len(s.Arguments) > 0:
		return fmt.Errorf("unexpected argument %q: only --pytest takes extra arguments", s.Arguments[0])
	case slices.ContainsFunc(s.Arguments, func(arg string) bool { return strings.HasPrefix(arg, "--basetemp") }):
		return errors.New("--basetemp: each pytest process would empty that folder under the others; set TMPDIR instead")
	case s.isCTest():
		return s.checkCTestFilters()
	}
	return nil
}

// CheckForPlugin checks the flags of a run through the pytest plugin, which lists the tests itself.
// When pytest started gpuci, it has the paths too.
func (s *Source) CheckForPlugin(startedByPytest bool) error {
	switch {
	case startedByPytest && s.Given():
		return errors.New("pytest has its own tests: leave out --ctest, --pytest and --commands")
	case s.isCTest() || s.Commands != "":
		return errors.New("give exactly one of --ctest DIR, --pytest PATH and --commands FILE")
	case len(s.Labels)+len(s.ExcludeLabels) > 0 || s.Config != "" || s.ResourceSpec != "":
		return errors.New("-L, --label-exclude, -C and --resource-spec-file need --ctest; for pytest's markers, write -- -m EXPRESSION")
	case s.PerTest:
		return errors.New("--per-test is for gpuci run and gpuci profile run: the plugin measures and schedules each test without it")
	}
	_, err := s.NameFilter()
	return err
}

// checkCTestFilters refuses a malformed expression, which ctest would take as matching nothing.
func (s *Source) checkCTestFilters() error {
	for _, filter := range []struct {
		flag    string
		sources []string
	}{{"-R", []string{s.Include}}, {"-E", []string{s.Exclude}}, {"-L", s.Labels}, {"--label-exclude", s.ExcludeLabels}} {
		for _, p := range compilePatterns(filter.sources) {
			if p.re == nil {
				return fmt.Errorf("%s: %q is not a CMake regular expression", filter.flag, p.source)
			}
		}
	}
	if s.Labels != nil && s.Labels[0] == "E" {
		return errors.New("-LE reads as -L E here: write --label-exclude")
	}
	return nil
}
