package wrapper

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// bazelTest is what Bazel tells a test. It is empty outside Bazel, and for a wrapper inside a
// wrapped test, whose variables are the outer wrapper's to act on.
type bazelTest struct {
	target, outputs    string
	warnings, failure  string   // files for messages
	verdicts           []string // files in which a run leaves its verdict
	shard, shards, run int
	timeout            time.Duration
	start              time.Time
}

func bazelFromEnv(start time.Time) bazelTest {
	number := func(name string) int {
		n, _ := strconv.Atoi(os.Getenv(name))
		return n
	}
	b := bazelTest{
		target:   os.Getenv("TEST_TARGET"),
		outputs:  os.Getenv("TEST_UNDECLARED_OUTPUTS_DIR"),
		warnings: os.Getenv("TEST_WARNINGS_OUTPUT_FILE"),
		failure:  os.Getenv("TEST_INFRASTRUCTURE_FAILURE_FILE"),
		verdicts: []string{os.Getenv("XML_OUTPUT_FILE"), os.Getenv("TEST_PREMATURE_EXIT_FILE")},
		run:      number("TEST_RUN_NUMBER"),
		timeout:  time.Duration(number("TEST_TIMEOUT")) * time.Second,
		start:    start,
	}
	if b.shards = max(0, number("TEST_TOTAL_SHARDS")); b.shards > 0 {
		b.shard = number("TEST_SHARD_INDEX") + 1
	}
	return b
}

// deadline is when waiting must end for the test to have a fair chance: it is left half as long
// again as it is expected to take, but from a tenth to half of the timeout.
func (b *bazelTest) deadline(expectedSeconds float64) time.Time {
	if b.timeout <= 0 {
		return time.Time{}
	}
	needed := time.Duration(min(1.5*expectedSeconds, b.timeout.Seconds()/2) * float64(time.Second))
	return b.start.Add(b.timeout - max(needed, b.timeout/10))
}

// starved explains a test that Bazel's timeout stopped after a part of that time went on waiting,
// or returns "".
func (b *bazelTest) starved(last *record.Record) string {
	if b.timeout <= 0 || last == nil || !last.Interrupted {
		return ""
	}
	// Bazel's clock starts a little before the wrapper does.
	margin := min(b.timeout/10, 5*time.Second)
	before := last.Start.Sub(b.start)
	if before < margin || before.Seconds()+last.Seconds < (b.timeout-margin).Seconds() {
		return ""
	}
	return fmt.Sprintf("Bazel's timeout of %v ran out, but this is not a slow test: it started after %v of waiting for a GPU, and ran for %.1fs",
		b.timeout, before.Round(100*time.Millisecond), last.Seconds)
}

// missedRule says why a test runs with no rule although the project has rules, or returns "". The macro
// sets GPUCI_NO_RULE to the label that it did not find; inFile says that --rules lacked the test.
func (b *bazelTest) missedRule(inFile bool) string {
	switch sought := os.Getenv("GPUCI_NO_RULE"); {
	case b.target == "" || sought == "" && !inFile:
		return ""
	case sought != "" && sought != rules.PlainLabel(b.target):
		return "takes all the cards, because gpu_test looked for the rule of " + sought + ": in a macro that makes several tests, call gpu_test for each"
	}
	return "takes all the cards, because the rules lack it: merge this run into the profile, and generate them again"
}

// forgetVerdict removes what a void attempt has reported.
func (b *bazelTest) forgetVerdict() {
	for _, path := range b.verdicts {
		if path != "" {
			_ = os.Remove(path)
		}
	}
}

// appendTo adds to one of Bazel's files for messages. The message is on standard error too, so a
// failure loses nothing.
func appendTo(path, text string) {
	if path == "" {
		return
	}
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err == nil {
		_, _ = file.WriteString(text)
		_ = file.Close()
	}
}
