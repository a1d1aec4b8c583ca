package suite

import (
	"fmt"
	"io"
	"regexp"
	"slices"
)

// Verdict is what became of a test. The values appear in result files.
type Verdict string

// The verdicts. Judge gives the first four; the others are for tests that did not run to an end.
const (
	Passed   Verdict = "passed"
	Failed   Verdict = "failed"
	Skipped  Verdict = "skipped"
	TimedOut Verdict = "timeout"
	Disabled Verdict = "disabled"
	NotRun   Verdict = "not-run"  // A fixture failed, or the program or a required file is missing.
	Canceled Verdict = "canceled" // The run stopped before or during the test.
	Errored  Verdict = "error"    // The machine failed, not the test.
)

// Failure reports whether the verdict counts against the test.
func (v Verdict) Failure() bool { return v == Failed || v == TimedOut || v == NotRun }

// Ending is how a test's process ended.
type Ending struct {
	ExitCode int
	Signal   string // The signal that killed it, if one did.
	TimedOut bool
	// Output is standard output and error together. It is read only if the verdict depends on it.
	Output *io.SectionReader
}

// criteria are the rules by which a run is judged. The zero value asks for exit status 0.
type criteria struct {
	pass, fail, skip []pattern
	skipCodes        []int
	willFail         bool
	pytest           bool
}

// Judge gives the verdict on a run, with the reason for any but a plain pass. As in CTest, a
// timeout or a signal fails the test whatever it printed, and WILL_FAIL inverts neither those nor
// a skip.
func (t *Test) Judge(end Ending) (Verdict, string) {
	c := &t.criteria
	switch {
	case end.TimedOut:
		return TimedOut, "ran out of time"
	case end.Signal != "":
		return Failed, "killed by " + end.Signal
	case c.pytest:
		return judgePytest(end)
	}
	if p, found := firstMatch(c.skip, end.Output); found {
		return Skipped, fmt.Sprintf("output matches the skip expression %q", p.source)
	}
	if slices.Contains(c.skipCodes, end.ExitCode) {
		return Skipped, fmt.Sprintf("exit status %d is the skip code", end.ExitCode)
	}
	fault := c.fault(end.ExitCode, end.Output)
	switch {
	case c.willFail && fault == "":
		return Failed, "succeeded, but WILL_FAIL is set"
	case c.willFail || fault == "":
		return Passed, ""
	}
	return Failed, fault
}

// fault says what is wrong with a run that exited, or "" if nothing is.
func (c *criteria) fault(exitCode int, output *io.SectionReader) string {
	if p, found := firstMatch(c.fail, output); found {
		return fmt.Sprintf("output matches the fail expression %q", p.source)
	}
	if len(c.pass) > 0 {
		if _, found := firstMatch(c.pass, output); !found {
			return fmt.Sprintf("output matches none of the pass expressions %q", c.pass)
		}
		return ""
	}
	if exitCode != 0 {
		return fmt.Sprintf("exit status %d", exitCode)
	}
	return ""
}

const pytestNothingCollected = 5

var (
	terminalColor = regexp.MustCompile("\x1b\\[[0-9;]*m")
	// pytestAllSkipped matches a closing line such as "== 2 skipped, 1 warning in 0.01s ==".
	pytestAllSkipped = regexp.MustCompile(`^=* ?\d+ skipped(, \d+ (deselected|warnings?))* in [\d.]+s`)
)

func judgePytest(end Ending) (Verdict, string) {
	switch end.ExitCode {
	case 0:
		if pytestAllSkipped.Match(terminalColor.ReplaceAll(lastLine(end.Output), nil)) {
			return Skipped, "pytest skipped every test"
		}
		return Passed, ""
	case pytestNothingCollected:
		return Skipped, "pytest found no test to run"
	}
	return Failed, fmt.Sprintf("exit status %d", end.ExitCode)
}
