package pytest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// releaseEvery is how often a long batch lets pytest report its passes. Fewer, larger releases keep
// a file's dots on one line.
const releaseEvery = time.Second

// attempt is one run of a batch. It outlives a worker that crashes or has to be replaced.
type attempt struct {
	*runner.Attempt
	run   *run
	batch *batch
	asks  *demand

	todo   []*test
	silent map[*test]bool // Settled tests of a group, which run only because later ones may depend on them.
	halted bool           // By a failure, under -x.
	began  time.Time

	ran      []*test
	released time.Time
}

// Start runs the tests of a batch that are not settled, or all if the engine wants it repeated.
func (r *run) Start(ctx context.Context, request *runner.Attempt) (runner.Outcome, error) {
	a := &attempt{Attempt: request, run: r, batch: r.batches[request.Index], silent: map[*test]bool{}, released: time.Now()}
	a.batch.logPath = a.LogPath
	a.chooseTests()
	a.asks = a.demand()
	for len(a.todo) > 0 && !a.halted {
		w, err := r.crew.take(ctx, a.asks)
		if err != nil {
			return a.outcome(), err
		}
		if a.began.IsZero() {
			a.began = time.Now()
			a.Started(r.crew.devices(w.order[:min(len(w.order), len(a.Placement.Prefer))]))
		}
		fit, err := newShift(a, w).work(ctx)
		r.crew.giveBack(w, fit)
		if err != nil {
			return a.outcome(), err
		}
	}
	a.releasePasses()
	return a.outcome(), nil
}

func (a *attempt) chooseTests() {
	tests := a.batch.tests
	a.todo = nil
	last := len(tests) - 1
	for last >= 0 && !tests[last].unsettled() {
		last--
	}
	if last < 0 {
		a.todo = tests
		return
	}
	for _, t := range tests[:last+1] {
		if t.unsettled() || a.batch.glued {
			a.todo, a.silent[t] = append(a.todo, t), !t.unsettled()
		}
	}
}

// demand turns the engine's placement into what a worker is asked for.
func (a *attempt) demand() *demand {
	need, cards := a.Placement.Need, a.run.crew.cards
	used := map[string]bool{}
	insists := a.Alone
	for _, t := range a.todo {
		insists = insists || t.Exclusive || t.ReadsBudget
		for _, fixture := range t.Fixtures {
			used[fixture.Name] = true
		}
	}
	d := &demand{confirms: a.Alone, unmeasured: a.Unmeasured && len(cards) > 0, uses: func(name string) bool { return used[name] }}
	// A test that only lacked memory may try a warm worker first, and save an import.
	d.fresh = a.Alone && slices.ContainsFunc(a.todo, func(t *test) bool { return !a.silent[t] && !ranOutOfMemory(&t.result) })
	for _, device := range slices.Concat(a.Placement.Prefer, a.Placement.Cards) {
		card := slices.IndexFunc(cards, func(c *gpu.Device) bool { return c.UUID == device.UUID })
		if card >= 0 && !slices.Contains(d.order, card) {
			d.order = append(d.order, card)
		}
	}
	if need.Group == rules.CPU || len(d.order) == 0 || d.unmeasured {
		return d
	}
	if need.Group == rules.Exclusive {
		need.PeakMiB = a.run.known[a.batch.name()].Rule.PeakMiB
	}
	if d.mib = budgetsOf(need, len(d.order)); need.Group == rules.Exclusive {
		d.whole, d.evicts = len(d.mib), insists || need.PeakMiB == 0
	}
	return d
}

// settle records how a test ended.
func (a *attempt) settle(t *test, end *event, measured record.Record, crowded bool) {
	if a.silent[t] || end.Again {
		return
	}
	result := &t.result
	if earlier := len(result.Records) - 1; earlier >= 0 && t.unsettled() {
		result.Records[earlier].Retried = true
		result.EarlierFailure = cmp.Or(result.EarlierFailure, describe(result))
		switch passed := end.Verdict == suite.Passed; {
		case a.Alone && passed && result.Confirmation == "":
			result.Confirmation = report.PassedAlone
		case a.Alone && !passed:
			result.Confirmation = report.Confirmed
		case passed:
			result.Confirmation, result.Flaky = "", true
		}
	}
	measured.Attempt = len(result.Records) + 1
	result.Verdict, result.Reason, result.Records = end.Verdict, end.Reason, append(result.Records, measured)
	t.doubtful = end.Verdict == suite.Skipped && !t.Skips && !a.Alone && crowded
	if end.Verdict.Failure() {
		t.writeLog(a.LogPath, end.Text)
		a.halted = a.run.haltsAtFailure
	}
	a.ran = append(a.ran, t)
}

func ranOutOfMemory(result *report.Result) bool {
	return len(result.Records) > 0 && result.Records[len(result.Records)-1].OutOfMemory != ""
}

// describe is such as "ran out of GPU memory (RuntimeError: CUDA out of memory)".
func describe(result *report.Result) string {
	word := string(result.Verdict)
	if ranOutOfMemory(result) {
		word = "ran out of GPU memory"
	}
	if result.Reason == "" {
		return word
	}
	return fmt.Sprintf("%s (%s)", word, result.Reason)
}

// writeLog saves a failure's text beside the log of the test's batch, if it can. pytest prints it too.
func (t *test) writeLog(batchLog, text string) {
	t.failure, t.result.Log = text, fmt.Sprintf("%s.%d.log", strings.TrimSuffix(batchLog, ".log"), t.position)
	if os.WriteFile(t.result.Log, []byte(t.Name+"\n\n"+text+"\n"), 0o666) != nil {
		t.result.Log = ""
	}
}

// failInTeardown adds an error in the teardown of shared fixtures to the last test that used them, as
// pytest does.
func (t *test) failInTeardown(late *event, batchLog string) {
	reason, text := "error in teardown: "+late.Reason, late.Text
	if t.result.Verdict.Failure() {
		reason, text = t.result.Reason+"; "+reason, t.failure+"\n\n"+text
	}
	t.result.Verdict, t.result.Reason = suite.Failed, reason
	t.writeLog(batchLog, text)
}

// releasePasses lets pytest report the tests whose verdict no later attempt can change.
func (a *attempt) releasePasses() {
	if a.released = time.Now(); !a.run.repeats {
		a.run.release(slices.DeleteFunc(slices.Clone(a.ran), (*test).unsettled))
	}
}

// outcome sums the attempt up for the engine, which confirms a failure or a skip if it could have been
// caused by sharing. Its one record has what that decision needs.
func (a *attempt) outcome() runner.Outcome {
	outcome := runner.Outcome{Verdict: suite.Passed}
	sum := record.Record{Test: a.Test.Name, Start: a.began}
	for _, t := range a.ran {
		measured := &t.result.Records[len(t.result.Records)-1]
		sum.Seconds += measured.Seconds
		switch {
		case t.result.Verdict.Failure():
			outcome.Verdict, outcome.Reason = t.result.Verdict, t.result.Reason
		case !t.doubtful:
			continue
		case outcome.Verdict == suite.Passed:
			outcome.Verdict = suite.Skipped
		}
		sum.OutOfMemory = cmp.Or(sum.OutOfMemory, measured.OutOfMemory)
		sum.Neighbours, sum.LeftoverMiB = append(sum.Neighbours, measured.Neighbours...), max(sum.LeftoverMiB, measured.LeftoverMiB)
	}
	outcome.Records = []record.Record{sum}
	return outcome
}
