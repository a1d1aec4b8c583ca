package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// FromRecords rebuilds a run from what the wrapper left behind, such as the records under
// bazel-testlogs. Those of cached tests stay there from earlier runs, so only the latest stretch
// with no pause longer than maxGap is taken. There must be at least one record.
func FromRecords(records []*record.Record, maxGap time.Duration) *Run {
	latest := latestStretch(records, maxGap)
	run := NewRun(machineOf(latest), arrival(latest[0]))
	if older := len(records) - len(latest); older > 0 {
		run.Warnings = append(run.Warnings, fmt.Sprintf("%s from before a pause of more than %s left out (--max-gap)", phrase.Plural(older, "record"), maxGap))
	}
	retried := map[string]int{} // Tests whose second attempt is yet to come.
	for _, r := range latest {
		name := displayName(r)
		at, isRetry := retried[name]
		if delete(retried, name); !isRetry {
			at = len(run.Tests)
			run.Tests = append(run.Tests, Result{Name: name})
		}
		if r.Retried {
			retried[name] = at
		}
		test := &run.Tests[at]
		test.Records = append(test.Records, *r)
		test.Verdict, test.Reason = verdictOf(r)
		run.Seconds = max(run.Seconds, Round(end(r).Sub(run.Start).Seconds()))
	}
	run.Estimate = estimateOf(latest, run.Machine)
	return run
}

func span(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
func arrival(r *record.Record) time.Time { return r.Start.Add(-span(r.WaitSeconds)) }
func end(r *record.Record) time.Time     { return r.Start.Add(span(r.Seconds)) }

func latestStretch(records []*record.Record, maxGap time.Duration) []*record.Record {
	sorted := slices.SortedStableFunc(slices.Values(records), func(a, b *record.Record) int { return arrival(a).Compare(arrival(b)) })
	first, busyUntil := 0, end(sorted[0])
	for i, r := range sorted {
		if arrival(r).Sub(busyUntil) > maxGap {
			first = i
		}
		if end(r).After(busyUntil) {
			busyUntil = end(r)
		}
	}
	return sorted[first:]
}

func displayName(r *record.Record) string {
	name := r.Test
	if r.Shard > 0 {
		name += fmt.Sprintf(" (shard %d)", r.Shard)
	}
	if r.Run > 1 {
		name += fmt.Sprintf(" (run %d)", r.Run)
	}
	return name
}

func verdictOf(r *record.Record) (suite.Verdict, string) {
	switch {
	case r.TimedOut:
		return suite.TimedOut, "ran out of time"
	case r.Interrupted:
		return suite.Canceled, "stopped from outside"
	case r.Skipped:
		return suite.Skipped, ""
	case r.Passed:
		return suite.Passed, ""
	case r.Signal != "":
		return suite.Failed, "killed by " + r.Signal
	}
	return suite.Failed, fmt.Sprintf("exit status %d", r.ExitCode)
}

func machineOf(records []*record.Record) Machine {
	machine, seen := Machine{Cards: []inventory.Card{}}, map[string]bool{}
	for _, r := range records {
		for _, card := range r.Cards {
			if !seen[card.UUID] {
				seen[card.UUID] = true
				machine.Cards = append(machine.Cards, card.Card)
			}
		}
	}
	slices.SortFunc(machine.Cards, func(a, b inventory.Card) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.UUID, b.UUID))
	})
	return machine
}

// estimateOf bounds a run by its cards alone: records do not say how many jobs or cores it had.
func estimateOf(records []*record.Record, m Machine) Estimate {
	machine := schedule.Machine{Jobs: math.MaxInt32}
	for _, card := range m.Cards {
		machine.Cards = append(machine.Cards, schedule.Capacity{MemoryMiB: card.CapacityMiB})
	}
	tasks := make([]schedule.Task, len(records))
	for i, r := range records {
		tasks[i] = taskOf(r)
	}
	return NewEstimate(tasks, machine, func(task int) string { return displayName(records[task]) })
}

// taskOf returns what a run held of the cards. Where that is not known it errs low, as a lower bound must.
func taskOf(r *record.Record) schedule.Task {
	task := schedule.Task{Seconds: r.Seconds}
	switch {
	case r.Pooled: // Its group is exclusive, but it had neighbours and reserved nothing.
		peak, _ := r.PeakMiB()
		task.Cards, task.MemoryMiB, task.LesserMiB = r.CardsTouched(), max(peak, 1), 1
	case r.Group != record.CPU:
		task.Cards, task.Whole, task.MemoryMiB = len(r.Cards), r.Group == record.Exclusive, max(r.BudgetMiB, 1)
		task.LesserMiB = task.MemoryMiB
		for _, card := range r.Cards {
			task.LesserMiB = min(task.LesserMiB, cmp.Or(card.BudgetMiB, task.MemoryMiB))
		}
	}
	return task
}
