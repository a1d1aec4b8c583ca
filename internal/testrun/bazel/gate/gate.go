// Package gate is the engine's front end for Bazel. Bazel builds and runs the tests, and the gate tells
// it when each may start. A test's process goes through these steps:
//
//  1. Bazel looks it up in its remote cache, which is package lookup. The answer is held back, and the
//     engine learns that the test has arrived.
//  2. The engine gives it a turn. The gate takes the lease, and then answers the lookup with a miss.
//     Only now does Bazel start the test's clock.
//  3. The wrapper checks in from the sandbox, and gets the lease's variables. The gate measures it.
//  4. The wrapper reports the end, and the gate gives the lease back.
//
// Verdicts come from Bazel's build events. A process that makes no lookup, or finds the gate gone, takes
// a lease from the ledger by itself. When Bazel has ended, each failure that sharing may explain runs
// alone in a Bazel command of its own. If Bazel stopped early for a failure that passes then, it is resumed.
package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// gate matches Bazel's lookups with the engine's turns, and turns with wrappers.
type gate struct {
	host   *execute.Host
	tests  map[string]*test // By label. The map itself never changes.
	feed   *feed
	noGPU  bool
	notice func(string)
	// confirm runs Bazel on one test.
	confirm func(context.Context, *test) (runner.Outcome, error)

	// claimPatience is how long a lease waits for its process. Bazel may be unable to start it: its
	// slots can be full of tests that made no lookup, and that wait for this very lease.
	claimPatience time.Duration
	// starting limits how many tests with no GPU are being started at once. Setting up a sandbox takes
	// CPU time, and a GPU is idle while its next test waits for that.
	starting chan struct{}

	mu        sync.Mutex
	checkedIn bool          // Some wrapper has checked in.
	open      chan struct{} // Closed if the gate has given up holding lookups.
	aloneFor  *turn         // The lease of the confirmation under way, or nil.
}

// test is the state of one target. The gate's lock guards it.
type test struct {
	index int
	label string

	waiting []chan struct{} // Lookups that are held, oldest first. Closing one answers it.
	turns   []*turn         // Those whose process has not checked in yet.
	// Bazel follows a process that wrote no XML report with a step that writes one. Its lookup looks
	// like a shard's, but it needs no turn. reportsOwed counts those to come, and digests holds the
	// actions that are known to be processes.
	reportsOwed int
	digests     map[string]bool

	unplanned bool          // A process ran without a turn.
	skipped   bool          // Its verdict so far is a skip.
	ended     chan struct{} // Closed when Bazel has given its verdict.
}

func newGate(host *execute.Host, labels []string, cores int) *gate {
	g := &gate{
		host: host, tests: make(map[string]*test, len(labels)), feed: newFeed(len(labels)), notice: func(string) {},
		claimPatience: 20 * time.Second, starting: make(chan struct{}, cores), open: make(chan struct{}),
	}
	for i, label := range labels {
		g.tests[label] = &test{index: i, label: label, digests: map[string]bool{}, ended: make(chan struct{})}
	}
	return g
}

// hold implements lookup.Hold.
func (g *gate) hold(ctx context.Context, label, digest string) {
	t := g.tests[rules.PlainLabel(label)]
	if t == nil {
		return
	}
	answer := make(chan struct{})
	if !g.enqueue(t, digest, answer) {
		return
	}
	g.feed.add(runner.Arrival{Test: t.index})
	select {
	case <-answer:
		return
	case <-ctx.Done():
	case <-g.open:
	case <-t.ended: // Bazel is running the same target in a second configuration.
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	t.waiting = slices.DeleteFunc(t.waiting, func(other chan struct{}) bool { return other == answer })
}

// enqueue reports whether a lookup is that of a process, and so has to wait.
func (g *gate) enqueue(t *test, digest string, answer chan struct{}) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !t.digests[digest] && t.reportsOwed > 0 {
		t.reportsOwed--
		return false
	}
	t.digests[digest], t.waiting = true, append(t.waiting, answer)
	return !isClosed(g.open)
}

// conclude hands Bazel's verdict to the engine, and reports false if the test has one already.
func (g *gate) conclude(t *test, outcome runner.Outcome) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if isClosed(t.ended) {
		return false
	}
	close(t.ended)
	// A process that the gate never saw found it gone, or could not reach it.
	outcome.Company = len(g.tests) > 1 && (t.unplanned || len(t.digests) == 0)
	t.skipped = !outcome.Verdict.Failure()
	g.feed.add(runner.Arrival{Test: t.index, Outcome: &outcome})
	return true
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
