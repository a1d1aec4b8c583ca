package suite

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// ctestSettings is what applies to every test of a CTest run, and is missing from ctest's listing.
type ctestSettings struct {
	build        string // The absolute path of the build folder.
	config       string
	environment  []string
	timeout      time.Duration
	resourceSpec string // Relative to the build folder.
}

var errNoTestfile = errors.New("no CTestTestfile.cmake there: name a configured build folder whose project calls enable_testing()")

func hasTestfile(dir string) bool {
	return exists(filepath.Join(dir, "CTestTestfile.cmake")) || exists(filepath.Join(dir, "DartTestfile.txt"))
}

// ctestSettings gathers the settings. A flag wins over the preset, and that over the build folder.
func (s *Source) ctestSettings() (settings ctestSettings, err error) {
	if s.Preset != "" {
		settings, err = readPreset(s.Preset)
	} else {
		settings.build, err = filepath.Abs(s.CTest)
	}
	if err != nil {
		return settings, err
	}
	if !hasTestfile(settings.build) {
		return settings, fmt.Errorf("%s: %w", settings.build, errNoTestfile)
	}
	if config := cmp.Or(s.Config, settings.config); config != "" {
		settings.environment = append(settings.environment, "CMAKE_CONFIG_TYPE="+config)
	}
	settings.timeout = cmp.Or(settings.timeout, dashboardTimeout(settings.build))
	if s.ResourceSpec != "" {
		settings.resourceSpec, err = filepath.Abs(s.ResourceSpec)
	}
	settings.resourceSpec = cmp.Or(settings.resourceSpec, configuredResourceSpec(settings.build))
	return settings, err
}

var resourceSpecSetting = regexp.MustCompile(`(?m)^set\(CTEST_RESOURCE_SPEC_FILE "(.*)"\)`)

// configuredResourceSpec is the value that CTEST_RESOURCE_SPEC_FILE had when CMake was run.
func configuredResourceSpec(build string) string {
	text, _ := os.ReadFile(filepath.Join(build, "CTestTestfile.cmake")) // ctest has just read it.
	if match := resourceSpecSetting.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// offerResources gives the tests that have RESOURCE_GROUPS a pool to take them from. With no
// specification file, ctest ignores the property, and so does this, with a warning.
func (s *Source) offerResources(tests []Test, settings ctestSettings) error {
	needy := slices.IndexFunc(tests, func(t Test) bool { return t.Resources != nil })
	if needy < 0 {
		return nil
	}
	var pool *resourcePool
	if i := slices.IndexFunc(tests, func(t Test) bool { return t.generatedSpec != "" }); i >= 0 {
		pool = &resourcePool{path: tests[i].generatedSpec}
	} else if settings.resourceSpec != "" {
		pool = &resourcePool{path: within(settings.build, settings.resourceSpec)}
		if err := pool.load(); err != nil {
			return err
		}
	} else {
		s.Warnings = append(s.Warnings, fmt.Sprintf(
			"the RESOURCE_GROUPS of tests such as %q limit nothing, since no --resource-spec-file says what this machine has", tests[needy].Name))
	}
	for i := range tests {
		if t := &tests[i]; pool == nil {
			t.Resources = nil
		} else if t.Resources != nil {
			t.pool = pool
		}
	}
	return nil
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
