package runner

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

type starterFunc func(*Attempt) Outcome

func (f starterFunc) Start(_ context.Context, attempt *Attempt) (Outcome, error) {
	return f(attempt), nil
}

func TestFrontEndGatesTestsAndExpandsBatches(t *testing.T) {
	session := &Session{Disabled: true, Outputs: Outputs{Dir: filepath.Join(t.TempDir(), "out")}, Stdout: io.Discard, Stderr: io.Discard}
	session.Options.Retries = 3
	engine, err := session.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	arrivals := make(chan Arrival, 2)
	arrivals <- Arrival{Test: 0, Outcome: &Outcome{Verdict: suite.Passed}}
	arrivals <- Arrival{Test: 2}
	var finished []int
	run, err := engine.Run(t.Context(), Suite{
		Tests: []suite.Test{{Name: "cached"}, {Name: "never built"}, {Name: "runs"}}, Arrivals: arrivals,
		Starter: starterFunc(func(attempt *Attempt) Outcome {
			arrivals <- Arrival{Test: attempt.Index, Outcome: &Outcome{Verdict: suite.Failed, Reason: attempt.Test.Name, Final: true}}
			close(arrivals) // A second attempt would panic here.
			return Outcome{}
		}),
		Finished: func(index int, _ report.Result) { finished = append(finished, index) },
		Expand: func(index int, batch report.Result) []report.Result {
			return slices.Repeat([]report.Result{batch}, max(index, 1))
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	failed := report.Result{Name: "runs", Verdict: suite.Failed, Reason: "runs"}
	want := []report.Result{
		{Name: "cached", Verdict: suite.Passed},
		{Name: "never built", Verdict: suite.Canceled, Reason: "it did not run to its end"},
		failed, failed,
	}
	if diff := cmp.Diff(want, run.Tests); diff != "" || len(finished) != 3 {
		t.Errorf("%d tests finished; results (-want +got):\n%s", len(finished), diff)
	}
}
