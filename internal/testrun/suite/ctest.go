package suite

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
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
	if s.Preset == "" && !hasTestfile(s.CTest) {
		return nil, errNoTestfile
	}
	entries, err := s.askCTest(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := s.ctestSettings()
	if err != nil {
		return nil, err
	}
	names := namer{}
	tests := make([]Test, len(entries))
	for i, entry := range entries {
		t := &tests[i]
		*t = Test{Name: names.unique(entry.Name), Argv: entry.Command, DefaultTimeout: settings.timeout}
		for _, property := range entry.Properties {
			if err := property.applyTo(t); err != nil {
				return nil, fmt.Errorf("test %s: property %s: %w", entry.Name, property.Name, err)
			}
		}
		t.Dir = within(settings.build, t.Dir)
		t.environment.set = slices.Concat(settings.environment, t.environment.set)
		if len(t.Argv) == 0 {
			t.locate = s.locator(i, entry.Name)
		}
	}
	if err := s.offerResources(tests, settings); err != nil {
		return nil, err
	}
	link(tests)
	return tests, checkAcyclic(tests)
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
	add("--preset", s.Preset)
	add("-C", s.Config)
	add("-R", s.Include)
	add("-E", s.Exclude)
	add("-L", s.Labels...)
	add("-LE", s.ExcludeLabels...)
	return args
}
