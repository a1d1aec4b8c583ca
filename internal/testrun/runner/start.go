package runner

import (
	"context"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// Suite is what a front end hands to the engine. Indices of tests, here and in attempts, are
// positions in Tests.
type Suite struct {
	Name  string       // Where the tests come from, for reports.
	Tests []suite.Test // With a Starter, a test needs only a name that no other has.
	// Complete says that the front end applied no filter of its own, so that the cache may forget the
	// tests that were not listed.
	Complete bool
	Selected bool // The front end has called Engine.Select, and Tests are all to run.
	Jobs     int  // If set, it replaces --jobs.
	// SelfLeased says that the Starter holds a lease of its own for unmeasured tests, so that the
	// engine takes none, and starts as many of them together as there are jobs.
	SelfLeased bool
	// ConfirmAtOnce confirms a failure before any other test starts, instead of at the end of the run.
	ConfirmAtOnce bool

	Starter Starter                 // Nil runs each test as a child process.
	Known   func(name string) Known // Nil asks Engine.Known.
	// Arrivals, if set, tells of the processes that the front end wants to run, and of its verdicts.
	// Close it when there are no more. That cancels the tests that have no verdict.
	Arrivals <-chan Arrival
	// Finished, if set, gets the final result of each selected test. Calls come one at a time.
	Finished func(index int, result report.Result)
	// Expand, if set, replaces each result, when the run has ended, by those of the tests in that batch.
	Expand func(index int, batch report.Result) []report.Result
	// Unplanned are results that belong to none of the Tests, such as a file's that could not be listed.
	Unplanned []report.Result
	// Stopped, if set, is why no test may start. The results are still written.
	Stopped string
	// Extra, if set, returns measurements that are learnt but not reported.
	Extra func() []record.Record
	// Quiet leaves out progress and the summary, for a front end that prints its own. Note, if set,
	// then gets the warnings about tests.
	Quiet bool
	Note  func(line string)
	// Summary keeps the summary of a suite that is Quiet.
	Summary bool
}

// Starter is the one step in which front ends differ. The engine only counts room: the Starter takes
// the lease that Attempt.Placement describes, as execute.Host.Run does.
type Starter interface {
	// Start returns when the attempt has ended, which it should soon after ctx does. Calls are
	// concurrent. An error is a fault of the machine, not of the test.
	Start(ctx context.Context, attempt *Attempt) (Outcome, error)
}

// Attempt is one run of one test.
type Attempt struct {
	Index  int
	Test   *suite.Test
	Number int    // From 1.
	Why    string // For a later attempt, why it is made.
	// Alone is set for a confirmation: nothing else runs, and the placement asks for all the cards.
	Alone bool
	// Unmeasured is set for a test that has no budget, and runs beside others like it on all the cards.
	Unmeasured bool

	// Placement has the test's name and says what to lease. The Starter adds what to run.
	Placement execute.Test
	Timeout   time.Duration // 0 for no limit.
	LogPath   string        // The same for all of a test's attempts.

	// Started says that the test has begun, and on which cards. Note tells the user about it. Both may
	// be called from any goroutine, until Start returns.
	Started func(cards []*gpu.Device)
	Note    func(text string)
}

// Outcome is how an attempt ended.
type Outcome struct {
	Verdict suite.Verdict
	Reason  string
	Log     string // The path of its output, if there is one.
	// Records are what the engine learns from, unless Suite.Expand replaces them.
	Records []record.Record
	// Omission is what the test left out that it might not on all the cards, such as "skipped test_a".
	Omission string
	Final    bool // The front end cannot run the test again.
	// For a verdict that arrives: the test passed on a retry; other tests ran beside it without a turn.
	Flaky, Company bool
}

// ranOutOfMemory reports whether the attempt left evidence of that.
func (o *Outcome) ranOutOfMemory() bool {
	return len(o.Records) > 0 && o.Records[len(o.Records)-1].OutOfMemory != ""
}
