// Package execute takes one test from lease to release: it waits for room in the ledger, runs the
// test on its cards, measures it, cleans up after it, and runs it once more alone if sharing made
// it fail. The wrapper, the runner and the profiler all use it.
//
// Host.Run does all of that for one command. A Pool lets tests of unknown size run together on cards
// that their runner holds. A Hold is the lease by itself, for long-lived workers that run many tests.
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
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Need is what a test asks for, which is a rule whether or not it came from a rules file. The zero
// value is all the job's cards, exclusively.
type Need = rules.Rule

// Test is a command and its needs. Only Name and Command must be set.
type Test struct {
	Name    string
	Command process.Command
	Need    Need
	// Settings are variables, as NAME=VALUE, that win even over those that gpuci sets.
	Settings []string
	// Cards narrows the job's cards to those that the test may be given.
	Cards []*gpu.Device
	// Prefer names the cards to take if they have room. Otherwise any of Cards will do.
	Prefer []*gpu.Device
	// Pool, if set, runs the test at once on the pool's cards, with no budget and no retry. It sees
	// Cards in the order given, or else all the pool's, starting with the least busy.
	Pool *Pool
	// Lent, if set, holds the variables of a lease that another process holds and measures. Need must
	// then be of the cpu group, and the record says only how the process ended.
	Lent []string
	// NoRetry leaves any second attempt to the caller.
	NoRetry bool
	// Scan looks for out-of-memory messages even if that puts a pipe between the test and its output
	// files. Without it, that is done only if the test may be retried.
	Scan bool
	// Attempt is the number of the first attempt, if that is not 1.
	Attempt int
	// Timeout bounds each attempt, not counting its wait.
	Timeout time.Duration
	// Passed judges an attempt that ran to its end, once its output has been written. The default
	// is exit status 0.
	Passed func(process.Status) bool
	// KeepChildren lets processes outlive the test, as a fixture's server does, until Host.Close.
	KeepChildren bool
	// Signals are passed on to the test's process group. One that arrives during a wait ends that wait.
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
	Retrying                  // the last attempt is void; all its output has been written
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
