// Package report holds the results of a run, or the prediction of one, and renders them: live on a
// terminal, as a summary, as JSON, as JUnit XML and as one self-contained HTML page.
//
// A test's name and output are text in every format, whatever characters they have.
package report

import (
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const (
	kindResults    = "results"
	kindPrediction = "prediction"
)

// Run is what became of a suite. It is the format of results.json.
type Run struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	Source  string `json:"source"`

	Machine Machine   `json:"machine"`
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	Estimate
	// Stopped says why the run ended early, if it did.
	Stopped string `json:"stopped,omitempty"`
	// MachineFaults names the cards that failed. The run went on without them.
	MachineFaults []string `json:"machine_faults,omitempty"`
	Shard         *Shard   `json:"shard,omitempty"`
	Warnings      []string `json:"warnings,omitempty"`
	Tests         []Result `json:"tests"`
}

// NewRun returns a run with no results yet.
func NewRun(machine Machine, start time.Time) *Run {
	return &Run{Version: document.Version, Kind: kindResults, Machine: machine, Start: start}
}

// Load reads the results.json of a run.
func Load(path string) (*Run, error) {
	run := new(Run)
	data, err := document.ReadJSON(path, run)
	if err == nil && run.Kind != kindResults {
		err = document.Errorf(path, document.LineOf(data, "kind"), "this is not the results.json of a run")
	}
	return run, err
}

// Result is what became of one test.
type Result struct {
	Name    string        `json:"name"`
	Verdict suite.Verdict `json:"verdict"`
	Reason  string        `json:"reason,omitempty"`
	Log     string        `json:"log,omitempty"` // The path of its output.

	Confirmation Confirmation `json:"confirmation,omitempty"`
	// Flaky says that the test failed, and then passed on a retry that the user asked for.
	Flaky bool `json:"flaky,omitempty"`
	// EarlierFailure is what became of an attempt before the one that gives the verdict.
	EarlierFailure string `json:"earlier_failure,omitempty"`
	// Records has one entry for each attempt, and none if the test never ran.
	Records []record.Record `json:"records,omitempty"`
}

// Confirmation says what became of a failure, timeout or skip that sharing may have caused. It is
// empty if there was none.
type Confirmation string

// The confirmations. The values appear in result files.
const (
	PassedAlone Confirmation = "passed-alone" // It passed when it ran alone on all the cards.
	Confirmed   Confirmation = "confirmed"    // It did not pass alone either.
	Unconfirmed Confirmation = "unconfirmed"  // It was not run alone, since so many others failed alone too.
)

// Seconds is the time that the test ran, over all attempts.
func (r *Result) Seconds() float64 {
	total := 0.0
	for i := range r.Records {
		total += r.Records[i].Seconds
	}
	return total
}

// Machine is what a run could use. A limit of 0 is unknown.
type Machine struct {
	Cards         []inventory.Card `json:"cards"`
	Jobs          int              `json:"jobs,omitempty"`
	CPUs          float64          `json:"cpus,omitempty"`
	HostMemoryMiB int64            `json:"host_memory_mib,omitempty"`
}

// Count returns how many tests have the verdict.
func (r *Run) Count(verdict suite.Verdict) int {
	count := 0
	for i := range r.Tests {
		if r.Tests[i].Verdict == verdict {
			count++
		}
	}
	return count
}

// Failures returns the tests whose verdict counts against them.
func (r *Run) Failures() []*Result {
	var failures []*Result
	for i := range r.Tests {
		if r.Tests[i].Verdict.Failure() {
			failures = append(failures, &r.Tests[i])
		}
	}
	return failures
}

// Records returns the measurements of every attempt.
func (r *Run) Records() []*record.Record {
	var records []*record.Record
	for i := range r.Tests {
		for attempt := range r.Tests[i].Records {
			records = append(records, &r.Tests[i].Records[attempt])
		}
	}
	return records
}

// Prediction is the outcome of a dry run.
type Prediction struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	Source  string `json:"source"`

	Machine Machine `json:"machine"`
	Seconds float64 `json:"seconds"`
	Estimate
	Alternatives []Alternative `json:"alternatives"`
	Warnings     []string      `json:"warnings,omitempty"`
	Tests        []Planned     `json:"tests"`
}

// Alternative is the predicted wall time after one change to the machine.
type Alternative struct {
	Change  string  `json:"change"`
	Seconds float64 `json:"seconds"`
}

// NewPrediction returns a prediction with no tests yet.
func NewPrediction(machine Machine) *Prediction {
	return &Prediction{Version: document.Version, Kind: kindPrediction, Machine: machine}
}

// Planned is a test's place in a prediction.
type Planned struct {
	Name         string       `json:"name"`
	Group        record.Group `json:"group"`
	BudgetMiB    int64        `json:"budget_mib,omitempty"`
	PeakMiB      int64        `json:"peak_memory_mib,omitempty"`
	Cards        []int        `json:"cards,omitempty"` // Indices in Machine.Cards.
	StartSeconds float64      `json:"start_seconds"`
	Seconds      float64      `json:"seconds"`
}
