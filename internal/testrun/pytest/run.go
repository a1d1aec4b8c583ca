package pytest

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// run is the selected tests as the engine sees them: a suite of batches, with itself as their Starter.
type run struct {
	ctx     context.Context
	crew    *crew
	batches []*batch
	known   map[string]runner.Known // By batch.
	// listedFixtures has those that tests declare. One that a test requests as it runs may be any test's.
	listedFixtures map[string]bool

	haltsAtFailure, repeats bool
	oomMessages             []string

	mu     sync.Mutex
	setups map[string]record.Record // The slowest set-up of each fixture.

	// Of the batches with no final result: how many have no budget, their time, and their time
	// multiplied by their share of the cards' memory.
	unmeasured             int
	seconds, memorySeconds float64
}

// fixtureName is what the cache calls a fixture's set-up.
func fixtureName(fixture string) string { return "(pytest fixture " + fixture + ")" }

// recallSetups returns the listed fixtures, and the seconds of those that have been timed.
func recallSetups(engine *runner.Engine, tests []*test) (listed map[string]bool, seconds map[string]float64) {
	listed, seconds = map[string]bool{}, map[string]float64{}
	var entries []suite.Test
	for _, t := range tests {
		for _, fixture := range t.Fixtures {
			if !listed[fixture.Name] {
				listed[fixture.Name], entries = true, append(entries, suite.Test{Name: fixtureName(fixture.Name)})
			}
		}
	}
	engine.Recall(entries)
	for name := range listed {
		if rule := engine.Known(fixtureName(name)).Rule; rule.Seconds > 0 {
			seconds[name] = rule.Seconds
		}
	}
	return listed, seconds
}

// suite describes the batches to the engine.
func (r *run) suite(typicalSeconds float64) runner.Suite {
	front := runner.Suite{
		Selected: true, SelfLeased: true, Quiet: true, Starter: r,
		Known:    func(name string) runner.Known { return r.known[name] },
		Finished: r.finish, Expand: r.expand, Extra: r.extra,
	}
	r.known, r.setups = make(map[string]runner.Known, len(r.batches)), map[string]record.Record{}
	for _, b := range r.batches {
		r.known[b.name()] = b.known(typicalSeconds)
		r.countRemaining(b, 1)
		front.Tests = append(front.Tests, suite.Test{Name: b.name()})
	}
	return front
}

// countRemaining adds a batch to the work that remains, or with a sign of -1 takes it off, and tells
// the crew what follows.
func (r *run) countRemaining(b *batch, sign int) {
	known, c := r.known[b.name()], r.crew
	r.seconds += float64(sign) * known.Rule.Seconds
	if !known.Measured {
		r.unmeasured += sign
	} else if known.Rule.Group != rules.CPU && len(c.cards) > 0 {
		r.memorySeconds += float64(sign) * known.Rule.Seconds * float64(total(budgetsOf(known.Rule, len(c.cards)))) / float64(total(c.room))
	}
	c.update(func() {
		c.lease.keepWhole = r.unmeasured > 0
		c.useful = int(min(math.Ceil(r.seconds/max(r.memorySeconds, 1e-6)), float64(c.limit)))
	})
}

func total(mib []int64) (sum int64) {
	for _, each := range mib {
		sum += each
	}
	return sum
}

// finish takes the engine's last word on a batch.
func (r *run) finish(index int, result report.Result) {
	b := r.batches[index]
	stopped := result.Verdict == suite.Canceled || result.Verdict == suite.Errored
	// After Ctrl-C the user wants to see the failures so far, although sharing may have caused them.
	interrupted := r.ctx.Err() != nil
	var final []*test
	for _, t := range b.tests {
		switch {
		case t.result.Verdict == "" && !stopped:
			t.result.Verdict, t.result.Reason = suite.Canceled, "the run stopped before it started"
		case t.result.Verdict == "" || stopped && t.unsettled():
			if t.result.Verdict.Failure() && interrupted {
				t.result.Confirmation, final = report.Unconfirmed, append(final, t)
			}
			t.result.Verdict, t.result.Reason = result.Verdict, result.Reason
		case t.result.Verdict.Failure() && result.Confirmation == report.Unconfirmed:
			t.result.Confirmation = report.Unconfirmed
			fallthrough
		default:
			final = append(final, t)
		}
	}
	r.release(final)
	r.countRemaining(b, -1)
}

// release has pytest report tests, once each. A test that needed a confirmation says so in a property.
func (r *run) release(tests []*test) {
	tests = slices.DeleteFunc(tests, func(t *test) bool { return t.released })
	for len(tests) > 0 {
		c := command{Op: "release", Text: string(tests[0].result.Confirmation)}
		for len(tests) > 0 && string(tests[0].result.Confirmation) == c.Text {
			tests[0].released, c.Tests, tests = true, append(c.Tests, tests[0].position), tests[1:]
		}
		r.crew.link.send(c)
	}
}

// expand returns the results of a batch's tests. It waits for the workers to end, since the teardown of
// their last fixtures may yet fail a test.
func (r *run) expand(index int, _ report.Result) (results []report.Result) {
	r.crew.disband()
	r.crew.ending.Wait()
	r.crew.mu.Lock()
	defer r.crew.mu.Unlock()
	b := r.batches[index]
	for _, t := range b.tests {
		for _, late := range r.crew.lateErrors[t.position] {
			t.failInTeardown(late, b.logPath)
		}
		results = append(results, t.result)
	}
	return results
}

// moduleResults returns the files that have no test to run, which show in the results as they do in
// pytest's. Every shard fails by one that cannot be imported, but only the first lists those that skip.
func moduleResults(modules []*event, shard runner.Shard) (results []report.Result) {
	for _, module := range modules {
		if shard.Index <= 1 || module.Verdict.Failure() {
			results = append(results, report.Result{Name: module.Name, Verdict: module.Verdict, Reason: module.Reason})
		}
	}
	return results
}

// noteSetup keeps a fixture's time. Its memory is learnt as part of its tests' peaks.
func (r *run) noteSetup(measured record.Record, seconds float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if seconds > r.setups[measured.Test].Seconds {
		measured.Seconds, measured.Passed, measured.Group = seconds, true, record.Exclusive
		r.setups[measured.Test] = measured
	}
}

func (r *run) extra() (records []record.Record) {
	r.crew.mu.Lock()
	defer r.crew.mu.Unlock()
	if r.crew.collection != nil {
		collection := *r.crew.collection
		collection.HostMemoryMiB = r.crew.startupHostMiB
		records = append(records, collection)
	}
	for _, measured := range r.setups {
		records = append(records, measured)
	}
	return records
}
