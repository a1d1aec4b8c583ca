package cache

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

const (
	// A test stops being shared when it has passed only alone confirmationsToIsolate times, with fewer
	// than cleanRunsToForgive plain passes between them. After cleanRunsToShare passes alone, it gets
	// one more chance.
	confirmationsToIsolate = 2
	cleanRunsToForgive     = 3
	cleanRunsToShare       = 20

	// daysToForget is how long a suite that is no longer run keeps its tests in the cache.
	daysToForget = 90
)

// Run is one run of a suite.
type Run struct {
	// Tests lists the suite's tests in its order, also those that another shard runs or that were not
	// reached. Unless the run is filtered, the suite's other tests are forgotten.
	Tests []string
	// Filtered is set if the user selected some of the tests, or some of their cases. The run then
	// forgets no test and lowers no figure.
	Filtered bool
	// Outcomes holds the tests that finished. A test that was repeated may have several.
	Outcomes []Outcome
}

// Outcome is a test's verdict, which is a pass unless it is Failed or Skipped.
type Outcome struct {
	Name            string
	Failed, Skipped bool
	// Confirmed is set if the test failed or skipped beside neighbours or with fewer cards, and then
	// passed alone on all of them. It is not set for a flaky test that passed on a plain retry.
	Confirmed bool
	// MeasureAlone is set if the test got no figure because the driver cannot tell processes apart.
	MeasureAlone bool
	// Records holds all attempts and shards, the earliest first. It may be empty.
	Records []record.Record
}

// Learn folds a run into the cache, on top of whatever other jobs have learnt meanwhile.
func (c *Cache) Learn(run Run) {
	outcomes, names := map[string][]Outcome{}, plainLabels(run.Tests)
	var touched [bucketCount]bool
	for _, outcome := range run.Outcomes {
		name := rules.PlainLabel(outcome.Name)
		outcomes[name], names, touched[bucketOf(name)] = append(outcomes[name], outcome), append(names, name), true
	}
	// A listing with no tests is a broken build more often than an empty suite.
	forgets := !run.Filtered && len(run.Tests) > 0
	if len(outcomes) == 0 && (!forgets || !c.store.exists()) {
		return
	}
	listed := byBucket(names)
	release, err := c.store.lock()
	if err == nil {
		defer release()
		today := time.Now().Unix() / int64(24*time.Hour/time.Second)
		err = eachBucket(func(index int) error {
			if !forgets && !touched[index] {
				return nil
			}
			b := c.store.read(index)
			positions := b.followRenames(listed[index], c.options.Suite)
			for _, name := range listed[index] {
				if len(outcomes[name]) > 0 {
					e := b.whole(name)
					if !run.Filtered || len(e.Suites) == 0 {
						e.Position = positions[name]
					}
					c.learn(name, e, outcomes[name], run.Filtered, today)
					b.put(name, e)
				}
			}
			if forgets {
				b.forget(listed[index], c.options.Suite, today)
			}
			c.noticeDamage(b.damage)
			return b.save()
		})
	}
	if err != nil {
		c.notice("the cache %s was not updated: %v", c.store.dir, err)
	}
}

// forget takes the tests that a suite no longer lists out of it, and drops those that are left in no
// suite. It also ends the memberships of suites that have not run for a long time.
func (b *bucket) forget(names []string, suite string, today int64) {
	listed := make(map[string]bool, len(names))
	for _, name := range names {
		listed[name] = true
	}
	for name := range b.lines {
		e := b.summary(name)
		if e == nil {
			continue
		}
		before := slices.Clone(e.Suites)
		// Another shard may run the test. Renewing it only now and then spares most files a rewrite.
		if member := e.membership(suite); listed[name] && (member == nil || today-member.Day > daysToForget/3) {
			e.join(suite, today)
		}
		e.Suites = slices.DeleteFunc(e.Suites, func(m membership) bool {
			return m.Suite == suite && !listed[name] || today-m.Day > daysToForget
		})
		if len(e.Suites) == 0 {
			b.remove(name)
		} else if !slices.Equal(before, e.Suites) {
			b.putSummary(name, e)
		}
	}
}

func (e *entry) join(suite string, today int64) *membership {
	if e.membership(suite) == nil {
		e.Suites = append(e.Suites, membership{Suite: suite})
	}
	member := e.membership(suite)
	member.Day = today
	return member
}

func (c *Cache) learn(name string, e *entry, outcomes []Outcome, filtered bool, today int64) {
	member := e.join(c.options.Suite, today)
	member.Failed = slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Failed })
	for _, outcome := range outcomes {
		e.countConfirmation(outcome)
		e.MeasureAlone = outcome.MeasureAlone
		batches := map[int][]*record.Record{}
		for _, r := range outcome.Records {
			if !r.Interrupted {
				index := c.modelIndex(name, e, modelOf(profile.MachineOf(&r)))
				batches[index] = append(batches[index], &r)
			}
		}
		for index, records := range batches {
			e.Models[index].learn(outcome, records, filtered)
		}
	}
}

// modelIndex finds or adds a test's figures for a card model. The starting profile's entry, if it is
// for that model, is what new figures begin with.
func (c *Cache) modelIndex(name string, e *entry, model inventory.Card) int {
	if index := slices.IndexFunc(e.Models, func(f figures) bool { return f.isFor(model) }); index >= 0 {
		return index
	}
	var f figures
	if f.Test, _ = c.startFor(name); model.Name == "" || f.Card != "" && !f.isFor(model) {
		f.Test = profile.Test{}
	}
	f.Card, f.CardMemoryMiB = model.Name, model.CapacityMiB
	e.Models = append(e.Models, f)
	return len(e.Models) - 1
}

// learn folds in the records of one outcome that are from this model. They are copies.
func (f *figures) learn(outcome Outcome, records []*record.Record, filtered bool) {
	last := records[len(records)-1]
	if outcome.Skipped {
		f.learnSkip(last)
		return
	}
	f.Skip = nil
	if outcome.Confirmed && slices.ContainsFunc(records, profile.SkippedNarrowed) {
		f.NeedsAll = true
	}
	for _, r := range records {
		if !r.Retried && r.Shard == 0 { // The suite's verdict knows more than an exit status.
			r.Passed, r.Skipped = !outcome.Failed, false
		}
		if _, known := r.PeakMiB(); known && r.Passed && !r.Skipped {
			f.SeenCards = max(f.SeenCards, len(r.Cards))
		}
		// A profile doubts a test that skips or fails with cards hidden. Here the runner has already
		// settled that doubt by running it with all of them.
		r.JobCards = len(r.Cards)
	}
	f.Test = f.With(slices.DeleteFunc(records, func(r *record.Record) bool { return r.Skipped && r.Shard == 0 }), filtered)
}

func (f *figures) learnSkip(r *record.Record) {
	f.Skip = &skip{JobCards: r.JobCards, Seconds: r.Seconds}
	if profile.Narrowed(r) {
		f.Skip.JobCards = len(r.Cards) // It was not confirmed, so it may yet run with more.
	}
	if peak, known := r.PeakMiB(); known {
		f.Skip.PeakMiB = &peak
	}
}

func (e *entry) countConfirmation(outcome Outcome) {
	switch {
	case outcome.Confirmed && !explainsItself(outcome.Records):
		e.Confirmations, e.CleanRuns = min(e.Confirmations+1, confirmationsToIsolate), 0
	case outcome.Failed || outcome.Skipped || outcome.Confirmed || e.Confirmations == 0:
	case e.Confirmations >= confirmationsToIsolate && e.CleanRuns+1 < cleanRunsToShare, e.CleanRuns+1 < cleanRunsToForgive:
		e.CleanRuns++
	default:
		e.Confirmations, e.CleanRuns = e.Confirmations-1, 0
	}
}

// explainsItself reports whether the attempts that led to a confirmation went wrong in a way that
// the test's next rule prevents: it had no budget, it outgrew its budget, or it skipped for want of
// cards. Only the other confirmations count against sharing it.
func explainsItself(records []record.Record) bool {
	var peak int64
	for _, r := range records {
		measured, _ := r.PeakMiB()
		peak = max(peak, measured)
	}
	return slices.ContainsFunc(records, func(r record.Record) bool {
		outgrown := r.Pooled || r.Group == record.CPU && peak > 0 || peak > cmp.Or(r.BudgetMiB, peak)
		return r.OutOfMemory != "" && outgrown || profile.SkippedNarrowed(&r)
	})
}
