package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/collect"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// outcomeOf translates Bazel's result. filtered says that the tests ran only some of their cases.
func outcomeOf(result bazel.Result, filtered bool) runner.Outcome {
	var outcome runner.Outcome
	fresh, skipped := false, len(result.Runs) > 0
	for _, run := range result.Runs {
		skips := run.Status == "PASSED" && run.Skipped()
		fresh, skipped = fresh || !run.Cached, skipped && skips
		if outcome.Log == "" || run.Status != "PASSED" {
			outcome.Log = run.Log
		}
		if !run.Cached {
			outcome.Records = append(outcome.Records, recordsOf(result.Label, run, skips, filtered)...)
		}
	}
	// The engine takes the last record for the one that explains a failure.
	slices.SortStableFunc(outcome.Records, func(a, b record.Record) int { return cmp.Compare(rank(a), rank(b)) })
	// A skip that Bazel cached may never have been confirmed, and would hide the test from then on.
	outcome.Final = !fresh && (!skipped || !slices.ContainsFunc(result.Runs, sawFewerCards))
	outcome.Verdict, outcome.Reason = verdictOf(result.Status, skipped, outcome.Records)
	outcome.Flaky = result.Status == bazel.Flaky
	if outcome.Verdict == suite.Passed && !fresh {
		outcome.Reason = "cached"
	}
	return outcome
}

func sawFewerCards(run bazel.Run) bool {
	records, _ := collect.Outputs(run.Outputs)
	return slices.ContainsFunc(records, func(r *record.Record) bool { return r.Group != record.CPU && len(r.Cards) < r.JobCards })
}

func rank(r record.Record) int {
	switch {
	case r.Retried:
		return 0
	case r.Passed:
		return 1
	}
	return 2
}

func verdictOf(status string, skipped bool, records []record.Record) (suite.Verdict, string) {
	switch status {
	case "PASSED", bazel.Flaky:
		if skipped {
			return suite.Skipped, "every case was skipped"
		}
		return suite.Passed, ""
	case "TIMEOUT":
		return suite.TimedOut, ""
	case "FAILED", "REMOTE_FAILURE":
		if n := len(records); n > 0 && records[n-1].ExitCode != 0 {
			return suite.Failed, fmt.Sprint("exit status ", records[n-1].ExitCode)
		}
		return suite.Failed, ""
	case bazel.FailedToBuild:
		return suite.NotRun, "it failed to build"
	case bazel.Incompatible:
		return suite.Disabled, "it is incompatible with the platform"
	}
	return suite.Canceled, "Bazel stopped before it ended"
}

// recordsOf returns a process's measurements, with Bazel's view of how it ended. One that cannot be
// read is left out: the test is then measured again next time.
func recordsOf(label string, run bazel.Run, skipped, filtered bool) []record.Record {
	found, _ := collect.Outputs(run.Outputs)
	var records []record.Record
	for _, r := range found {
		r.Test, r.Filtered = label, r.Filtered || filtered
		if !r.Retried {
			r.Passed, r.Skipped, r.TimedOut = run.Status == "PASSED", skipped, run.Status == "TIMEOUT"
			r.Interrupted = r.MachineFault != "" || r.Interrupted && !r.TimedOut
			r.Retried = run.Retried
		}
		records = append(records, *r)
	}
	return records
}
