package bazel

import (
	"context"
	"time"
)

// Run is one process of a test.
type Run struct {
	Number, Shard int    // from 1
	Status        string // PASSED, FAILED, TIMEOUT or another of Bazel's
	Cached        bool   // it ran in an earlier command
	Retried       bool   // another attempt followed
	Start         time.Time
	Duration      time.Duration
	Log, XML      string   // paths, or "" if not on this machine
	Outputs       []string // the undeclared outputs: loose files, folders or outputs.zip
}

// Statuses of a Result, beside those of a Run.
const (
	Flaky         = "FLAKY"
	FailedToBuild = "FAILED_TO_BUILD"
	Incompatible  = "SKIPPED"
)

// Result is what became of a test target.
type Result struct {
	Label  string
	Status string
	Runs   []Run // each shard, run and attempt
}

// Execute runs `bazel test` as the user would, and calls finished for each target that gets a result.
// A target that is no test gets one only if it fails to build. Use StatusOf on the error.
func (c Client) Execute(ctx context.Context, flags, patterns []string, finished func(Result)) error {
	runs := map[string][]Run{}
	return c.invoke(ctx, flags, patterns, func(e *event) error {
		result := Result{Label: e.label()}
		switch {
		case result.Label == "":
		case e.TestResult != nil:
			runs[result.Label] = append(runs[result.Label], e.run())
		case e.TestSummary != nil:
			result.Status, result.Runs = e.TestSummary.OverallStatus, runs[result.Label]
			delete(runs, result.Label)
		case e.Aborted != nil && e.Aborted.Reason == Incompatible:
			result.Status = Incompatible
		case e.Aborted != nil && (e.Aborted.Reason == "ANALYSIS_FAILURE" || e.Aborted.Reason == "LOADING_FAILURE"),
			e.Completed != nil && !e.Completed.Success && e.ID.TargetCompleted.Aspect == "":
			result.Status = FailedToBuild
		}
		if result.Status != "" {
			finished(result)
		}
		return nil
	})
}
