// Package execute takes one test from lease to release: it waits for room in the ledger, runs the
// test on its cards, measures it, cleans up after it, and runs it once more alone if sharing made
// it fail. The wrapper, the runner and the profiler all use it.
//
// A test's failure is a result. An error means that there is no verdict: the machine, the ledger
// or the request is at fault.
package execute

import (
	"os"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// Need is what a test asks for. The zero value is all the job's cards, exclusively.
type Need struct {
	Group     record.Group
	MemoryMiB int64   // on each card, when shared
	GPUs      int     // 0 is all the cards when exclusive, and one when shared
	PeakMiB   int64   // when exclusive: a known peak, or 0; cards too small for it are avoided
	Seconds   float64 // expected duration, or 0; it lets a short test slip into a gap
}

// Test is a command and its needs. Only Name and Command must be set.
type Test struct {
	Name    string
	Command process.Command
	Need    Need
	// Cards narrows the job's cards to those that the test may be given.
	Cards []*gpu.Device
	// Timeout bounds each attempt, not counting its wait.
	Timeout time.Duration
	// Passed judges an attempt that ran to its end, once its output has been written. The default
	// is exit status 0.
	Passed func(process.Status) bool
	// KeepChildren lets processes outlive the test, as a fixture's server does, until Host.Close.
	KeepChildren bool
	// Signals are passed on to the test's process group. One that arrives during a wait ends it.
	Signals <-chan os.Signal
	// Notify is called on the goroutine of Run.
	Notify func(Event)
}

// Event is news of a test.
type Event struct {
	Kind    EventKind
	Message string        // one line for a person; it does not name the test
	Cards   []*gpu.Device // for Started
}

// EventKind tells events apart.
type EventKind int

// The kinds of event.
const (
	Waiting  EventKind = iota // a wait has become long; repeated at growing intervals
	Started                   // an attempt has its cards and its process
	Retrying                  // the first attempt is void; all its output has been written
	Warning                   // an overrun, a leaked process, a cpu test on the GPU
)

// Result is what became of a test.
type Result struct {
	Status process.Status // of the last attempt
	// Records has one entry for each attempt. It is empty if the test never started.
	Records []*record.Record
}

// Last returns the record that gives the verdict, or nil if the test never started.
func (r Result) Last() *record.Record {
	if len(r.Records) == 0 {
		return nil
	}
	return r.Records[len(r.Records)-1]
}

func (t *Test) notify(event Event) {
	if t.Notify != nil {
		t.Notify(event)
	}
}
