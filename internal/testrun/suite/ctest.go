package suite

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// ctestEntry is a test in the output of `ctest --show-only=json-v1`.
type ctestEntry struct {
	Name       string
	Command    []string // Absent if the program does not exist.
	Properties []ctestProperty
}

// listCTest lets ctest apply the filters, so that they mean exactly what they mean there and the
// fixtures of the selected tests come along.
func (s *Source) listCTest(ctx context.Context) ([]Test, error) {
	if !hasTestfile(s.CTest) {
		return nil, errors.New("no CTestTestfile.cmake there: name a configured build folder whose project calls enable_testing()")
	}
	build, err := filepath.Abs(s.CTest)
	if err != nil {
		return nil, err
	}
	entries, err := s.askCTest(ctx)
	if err != nil {
		return nil, err
	}
	defaultTimeout := dashboardTimeout(s.CTest)
	names := namer{}
	tests := make([]Test, len(entries))
	for i, entry := range entries {
		t := &tests[i]
		*t = Test{Name: names.unique(entry.Name), Argv: entry.Command, DefaultTimeout: defaultTimeout}
		for _, property := range entry.Properties {
			if err := property.applyTo(t); err != nil {
				return nil, fmt.Errorf("test %s: property %s: %w", entry.Name, property.Name, err)
			}
		}
		t.Dir = within(build, t.Dir)
		if s.Config != "" {
			t.environment.set = slices.Insert(t.environment.set, 0, "CMAKE_CONFIG_TYPE="+s.Config)
		}
		if len(t.Argv) == 0 {
			t.locate = s.locator(i, entry.Name)
		}
	}
	link(tests)
	return tests, checkAcyclic(tests)
}

func hasTestfile(dir string) bool {
	for _, name := range []string{"CTestTestfile.cmake", "DartTestfile.txt"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return true
		}
	}
	return false
}

// locator asks ctest again for the command of the test at index, which a fixture may have built.
func (s *Source) locator(index int, name string) func(context.Context) ([]string, error) {
	return func(ctx context.Context) ([]string, error) {
		s.relisting.Lock()
		defer s.relisting.Unlock()
		entries, err := s.askCTest(ctx)
		if err != nil {
			return nil, err
		}
		if index < len(entries) && entries[index].Name == name {
			return entries[index].Command, nil
		}
		for _, entry := range entries {
			if entry.Name == name {
				return entry.Command, nil
			}
		}
		return nil, nil
	}
}

func (s *Source) askCTest(ctx context.Context) ([]ctestEntry, error) {
	cmd := exec.CommandContext(ctx, "ctest", s.ctestArguments()...)
	cmd.Dir = s.CTest
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("ctest is not on PATH; it must be version 3.14 or later")
	}
	// Scripts that discover tests may print before the listing does.
	start := listingStart.FindIndex(output)
	if err != nil || start == nil {
		return nil, fmt.Errorf("ctest could not list the tests:\n%s", bytes.TrimSpace(append(stderr.Bytes(), output...)))
	}
	var listing struct{ Tests []ctestEntry }
	if err := json.NewDecoder(bytes.NewReader(output[start[0]:])).Decode(&listing); err != nil {
		return nil, fmt.Errorf("reading ctest's list of tests: %w", err)
	}
	return listing.Tests, nil
}

var listingStart = regexp.MustCompile(`(?m)^\{\s*"backtraceGraph"`)

func (s *Source) ctestArguments() []string {
	args := []string{"--show-only=json-v1"}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag, value)
			}
		}
	}
	add("-C", s.Config)
	add("-R", s.Include)
	add("-E", s.Exclude)
	add("-L", s.Labels...)
	add("-LE", s.ExcludeLabels...)
	return args
}

var timeoutSetting = regexp.MustCompile(`(?m)^TimeOut: *(\d+)`)

// dashboardTimeout is the limit that include(CTest) gives tests with no TIMEOUT of their own.
func dashboardTimeout(dir string) time.Duration {
	for _, name := range []string{"CTestConfiguration.ini", "DartConfiguration.tcl"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if match := timeoutSetting.FindSubmatch(text); match != nil {
			seconds, _ := strconv.Atoi(string(match[1]))
			return duration(float64(seconds))
		}
		break
	}
	return 0
}
