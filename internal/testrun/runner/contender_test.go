package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/testing/bazeltest"
	"github.com/gpuci/gpuci/internal/testing/synthetic"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const (
	firstRun    = "gpuci-runner, no rules"
	tunedCTest  = "CTest told every peak and duration"
	gpuciRunner = "gpuci-runner"
	// With 16 slots, 92% of the tests fit a slot's share of the card.
	slots = 16
)

// company says which heats may run at once. Sharing the machine saves an hour, but a heat that
// starts many tests a second would be slowed by it.
type company int

const (
	anyHeat  company = iota // It starts a few tests a second.
	ownSeeds                // The contender's other heats only.
	alone
)

var contenders = []struct {
	name   string
	beside company
	run    func(*heat)
}{
	{"one at a time", anyHeat, func(h *heat) { h.ctest(1) }},
	{firstRun, anyHeat, func(h *heat) { h.runner("--profile", h.profile) }},
	{"Paddle's policy", anyHeat, func(h *heat) { h.ctest(8, "-L", "cpu"); h.ctest(1, "-LE", "cpu") }},
	{"16 slots, serial list", ownSeeds, func(h *heat) { h.ctest(slots, "-LE", "serial"); h.ctest(1, "-L", "serial") }},
	{"16 slots", ownSeeds, func(h *heat) { h.ctest(slots) }},
	{"CTest told every peak", ownSeeds, func(h *heat) { h.tunedCTest(peaks) }},
	{tunedCTest, alone, func(h *heat) { h.tunedCTest(peaksAndDurations) }},
	{gpuciRunner, alone, (*heat).runnerWithRules},
	{"Bazel alone, empty tests", alone, func(h *heat) { h.bazel("--test_env=NO_WORK=1") }},
	{"gpuci under Bazel", alone, func(h *heat) { h.wrapped() }},
	// The flag spares each test a second sandbox, in which Bazel writes its XML.
	{"gpuci under Bazel, unsplit XML", alone, func(h *heat) { h.wrapped("--noexperimental_split_xml_generation") }},
}

// command holds the test's peak, context included, for its duration.
func (h *heat) command(test synthetic.Test) string {
	hold := fmt.Sprintf("hold=%.0fms", test.Seconds*1000)
	if test.PeakMiB == 0 {
		return fmt.Sprintf("%q %s", h.Workload, hold)
	}
	return fmt.Sprintf("%q alloc=%dMiB %s", h.Workload, test.PeakMiB-contextMiB, hold)
}

func (h *heat) write(name, text string) {
	if err := os.WriteFile(filepath.Join(h.dir, name), []byte(text), 0o666); err != nil {
		h.b.Error(err)
	}
}

// knowledge is what CTest is told of each test.
type knowledge int

const (
	nothing knowledge = iota
	peaks
	peaksAndDurations
)

func (h *heat) writeTestfile(told knowledge) {
	var script strings.Builder
	for _, test := range h.tests {
		properties := "LABELS small"
		switch {
		case test.PeakMiB == 0:
			properties = "LABELS cpu"
		case test.PeakMiB > cardMiB/slots:
			properties = "LABELS serial"
		}
		if told == peaksAndDurations {
			properties += fmt.Sprint(" COST ", test.Seconds)
		}
		if told >= peaks && test.PeakMiB > 0 {
			properties += fmt.Sprint(" RESOURCE_GROUPS gpus:", test.PeakMiB)
		}
		fmt.Fprintf(&script, "add_test(%s %s)\nset_tests_properties(%[1]s PROPERTIES %[3]s)\n", test.Name, h.command(test), properties)
	}
	h.write("CTestTestfile.cmake", script.String())
}

func (h *heat) ctest(jobs int, args ...string) {
	h.writeTestfile(nothing)
	h.timeCTest(jobs, args...)
}

func (h *heat) tunedCTest(told knowledge) {
	h.writeTestfile(told)
	h.write("cards.json", fmt.Sprintf(`{"version": {"major": 1, "minor": 0}, "local": [{"gpus": [{"id": "0", "slots": %d}]}]}`, cardMiB))
	h.timeCTest(headlineJobs, "--resource-spec-file", filepath.Join(h.dir, "cards.json"))
}

func (h *heat) timeCTest(jobs int, args ...string) {
	const testsFailed = 8
	output := h.timed(testsFailed, "ctest", append(args, "-j", strconv.Itoa(jobs))...)
	for _, match := range ctestLine.FindAllStringSubmatch(output, -1) {
		if ctestWords[match[2]] != suite.Passed {
			h.failures++
		}
	}
}

// runner counts as a failure even an attempt that a retry made good.
func (h *heat) runner(args ...string) {
	h.writeTestfile(nothing)
	h.timed(1, testenv.Tool(h.b, "runner"), append(args, "--ctest", ".", "--jobs", strconv.Itoa(headlineJobs))...)
	run, err := report.Load(filepath.Join(h.dir, "gpuci-results", "results.json"))
	if err != nil {
		h.b.Error(err)
		return
	}
	for _, attempt := range run.Records() {
		if !attempt.Passed {
			h.failures++
		}
	}
}

func (h *heat) makeRules(profile, format, output string) {
	h.Run(h.Command(testenv.Tool(h.b, "ruler"), "--profile", profile, "--format", format, "--output", output)).Want(0)
}

func (h *heat) runnerWithRules() {
	rules := filepath.Join(h.dir, "rules.json")
	h.makeRules(h.profile, "json", rules)
	h.runner("--rules", rules)
}

var (
	profiledName = regexp.MustCompile(`"(test_\d+)"`)
	bazelPassed  = regexp.MustCompile(`(?m)^//:test_\d+ +PASSED`)
)

func (h *heat) wrapped(flags ...string) {
	h.bazel(append([]string{"--run_under=" + testenv.Tool(h.b, "wrapper")}, flags...)...)
}

// bazel times `bazel test` with everything built, on a server that has run tests before.
func (h *heat) bazel(flags ...string) {
	cold := h.event.workspace == nil
	if cold {
		h.event.workspace = bazeltest.New(h.b, h.Machine)
	}
	w := h.event.workspace
	h.fill(w)
	// Each test takes a hundredth of a core, so the cores that Bazel is told of cap the tests at once.
	args := append([]string{"//...", "--nocache_test_results", fmt.Sprintf("--local_resources=cpu=%.3f", 0.01*headlineJobs+0.005)}, flags...)
	if cold {
		w.Test(append(args, "--test_env=NO_WORK=1")...).Want(0)
	}
	w.Run(w.Bazel, append([]string{"build"}, args...)...).Want(0)
	start := time.Now()
	output, _ := w.TestCommand(args...).Output() // A test that did not pass is counted below.
	h.seconds = time.Since(start).Seconds()
	h.failures = max(len(h.tests)-len(bazelPassed.FindAll(output, -1)), len(h.Record().OOMs()))
}

// fill puts the suite and its rules in a workspace. With NO_WORK set, its tests end at once.
func (h *heat) fill(w *bazeltest.Workspace) {
	w.Use(h.Machine)
	w.DeclareCapacity(testenv.Tool(h.b, "wrapper"))
	profile, err := os.ReadFile(h.profile)
	if err != nil {
		h.b.Fatal(err)
	}
	h.write("labeled.json", profiledName.ReplaceAllString(string(profile), `"//:$1"`))
	h.makeRules(filepath.Join(h.dir, "labeled.json"), "bazel", filepath.Join(h.dir, "gpu_rules.bzl"))
	text, err := os.ReadFile(filepath.Join(h.dir, "gpu_rules.bzl"))
	if err != nil {
		h.b.Fatal(err)
	}
	w.Write("gpu_rules.bzl", string(text))
	scripts := map[string]string{}
	for _, test := range h.tests {
		scripts[test.Name] = `[ -n "$NO_WORK" ] || exec ` + h.command(test)
	}
	w.WriteTests("", scripts)
}
