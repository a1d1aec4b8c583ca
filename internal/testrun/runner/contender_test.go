package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/synthetic"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const contextMiB = 128

// trial is one contender's run of one workload, on a simulated machine of its own.
type trial struct {
	*testenv.Machine
	b        *testing.B
	workload synthetic.Workload
	delays   testenv.Delays
	dir      string

	seconds  float64
	failures int
}

// newTrial prepares a run in dir, where an earlier trial may have left a cache.
func newTrial(b *testing.B, workload synthetic.Workload, delays testenv.Delays, dir string) *trial {
	card := testenv.Cards(fmt.Sprintf("%dMiB:reserved=0B:context=%dMiB", workload.CardMiB, contextMiB))
	return &trial{Machine: testenv.NewMachine(b, card, delays.Setting()), b: b, workload: workload, delays: delays, dir: dir}
}

// startSeconds is what the driver adds to the duration of a test that uses the card.
func (t *trial) startSeconds() float64 { return (t.delays.Start + t.delays.Context).Seconds() }

func (t *trial) duration(test synthetic.Test) float64 {
	if test.PeakMiB == 0 {
		return test.Seconds
	}
	return test.Seconds + t.startSeconds()
}

func (t *trial) bound() float64 { return t.workload.Bound(t.startSeconds(), t.delays.Free.Seconds()) }

// refused counts the allocations that the driver refused.
func (t *trial) refused() int { return len(t.Record().OOMs()) }

func (t *trial) write(name, text string) {
	if err := os.WriteFile(filepath.Join(t.dir, name), []byte(text), 0o666); err != nil {
		t.b.Error(err)
	}
}

// writeTestfile writes the workload as a CTest suite. properties may be nil.
func (t *trial) writeTestfile(properties func(synthetic.Test) string) {
	var script strings.Builder
	for _, test := range t.workload.Tests {
		fmt.Fprintf(&script, "add_test(%s %q %s)\n", test.Name, t.Workload, strings.Join(test.Steps(contextMiB), " "))
		if properties != nil {
			fmt.Fprintf(&script, "set_tests_properties(%s PROPERTIES %s)\n", test.Name, properties(test))
		}
	}
	t.write("CTestTestfile.cmake", script.String())
}

// timed runs a command in the trial's folder and adds its wall time. Tests may fail; nothing else may.
func (t *trial) timed(testsFailed int, program string, args ...string) string {
	cmd := t.Command(program, args...)
	cmd.Dir = t.dir
	start := time.Now()
	output, err := cmd.CombinedOutput()
	t.seconds += time.Since(start).Seconds()
	if err != nil && cmd.ProcessState.ExitCode() != testsFailed {
		t.b.Errorf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func (t *trial) ctest(jobs int, args ...string) {
	const testsFailed = 8
	output := t.timed(testsFailed, "ctest", append(args, "-j", strconv.Itoa(jobs))...)
	for _, match := range ctestLine.FindAllStringSubmatch(output, -1) {
		if ctestWords[match[2]] != suite.Passed {
			t.failures++
		}
	}
}

// oneAtATime would outlast all the other contenders. So it divides the suite among a few machines, and
// adds up their times.
func (t *trial) oneAtATime() {
	const machines = 4
	var parts []*trial
	var running sync.WaitGroup
	for tests := range slices.Chunk(t.workload.Tests, len(t.workload.Tests)/machines+1) {
		workload := t.workload
		workload.Tests = tests
		part := newTrial(t.b, workload, t.delays, t.b.TempDir())
		part.writeTestfile(nil)
		running.Go(func() { part.ctest(1) })
		parts = append(parts, part)
	}
	running.Wait()
	for _, part := range parts {
		t.seconds, t.failures = t.seconds+part.seconds, t.failures+part.failures
	}
}

// fixedSlots divides the card into equal slots, and then runs the tests that outgrow a slot one at a
// time. It takes the number of slots for which that is fastest.
func (t *trial) fixedSlots() {
	w := t.workload
	estimate := func(slots int) float64 {
		var parallel, longest, serial float64
		for _, test := range w.Tests {
			if seconds := t.duration(test); test.PeakMiB > w.CardMiB/int64(slots) {
				serial += seconds
			} else {
				parallel, longest = parallel+seconds, max(longest, seconds)
			}
		}
		return max(parallel/float64(slots), longest) + serial
	}
	slots := 1
	for candidate := 2; candidate <= w.Jobs; candidate++ {
		if estimate(candidate) < estimate(slots) {
			slots = candidate
		}
	}
	t.writeTestfile(func(test synthetic.Test) string {
		if test.PeakMiB > w.CardMiB/int64(slots) {
			return "LABELS serial"
		}
		return "LABELS parallel"
	})
	t.ctest(slots, "-L", "parallel")
	t.ctest(1, "-L", "serial")
}

// informedCTest tells CTest every test's true peak and duration.
func (t *trial) informedCTest() {
	t.writeTestfile(func(test synthetic.Test) string {
		if test.PeakMiB == 0 {
			return fmt.Sprint("COST ", t.duration(test))
		}
		return fmt.Sprint("COST ", t.duration(test), " RESOURCE_GROUPS gpus:", test.PeakMiB)
	})
	t.write("cards.json", fmt.Sprintf(`{"version": {"major": 1, "minor": 0}, "local": [{"gpus": [{"id": "0", "slots": %d}]}]}`, t.workload.CardMiB))
	t.ctest(t.workload.Jobs, "--resource-spec-file", filepath.Join(t.dir, "cards.json"))
}

// gpuci runs one of its commands with the defaults, but for the workload's jobs.
func (t *trial) gpuci(args ...string) {
	t.writeTestfile(nil)
	t.timed(1, testenv.Tool(t.b, "gpuci"), append(args, "--ctest", ".", "--jobs", strconv.Itoa(t.workload.Jobs))...)
	run, err := report.Load(filepath.Join(t.dir, "gpuci-results", "results.json"))
	if err != nil {
		t.b.Error(err)
		return
	}
	if t.failures = len(t.workload.Tests) - run.Count(suite.Passed); t.failures > 0 {
		t.b.Errorf("%s under gpuci:\n%s", t.workload.Name, run.Summary())
	}
}
