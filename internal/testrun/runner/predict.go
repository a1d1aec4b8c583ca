package runner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// predict plans the tests for at least one card, and runs nothing.
func predict(tests []suite.Test, options *Options, cards cardSet) *report.Prediction {
	w := newWorkload(tests, options.needsOf(tests), options, cards.planned)
	p := report.NewPrediction(w.describe(cards.described))
	p.Seconds, p.Estimate, p.Alternatives = report.Round(w.plan.Seconds), w.estimate(w.tasks), w.alternatives()
	guess := fmt.Sprintf("no measured time are guessed at %.2fs each", typicalSeconds(w.needs))
	p.Warnings = w.warn(w.warnings(), guess, func(i int) bool { return w.needs[i].Seconds == 0 && !tests[i].Disabled })
	for i, slot := range w.plan.Slots {
		need := w.needOf(i, slot.Cards)
		p.Tests = append(p.Tests, report.Planned{
			Name: tests[i].Name, Group: need.Group, BudgetMiB: need.MemoryMiB, PeakMiB: w.needs[i].PeakMiB, Cards: slot.Cards,
			StartSeconds: report.Round(slot.Start), Seconds: report.Round(report.Round(slot.End) - report.Round(slot.Start)),
		})
	}
	return p
}

// alternatives plans the tests again for the upgrades that a team asks about first.
func (w *workload) alternatives() []report.Alternative {
	more, larger, faster := w.machine, w.machine, w.machine
	largest := slices.MaxFunc(w.machine.Cards, func(a, b schedule.Card) int { return cmp.Compare(a.MemoryMiB, b.MemoryMiB) })
	more.Cards, larger.Cards = append(slices.Clone(more.Cards), largest), slices.Clone(larger.Cards)
	for i := range larger.Cards {
		larger.Cards[i].MemoryMiB *= 2
	}
	faster.Jobs, faster.CPUs = 2*faster.Jobs, 2*faster.CPUs
	plan := func(change string, machine schedule.Machine) report.Alternative {
		// The search may do a little worse with more, but what is added can be left unused.
		return report.Alternative{Change: change, Seconds: report.Round(min(schedule.New(w.tasks, machine).Seconds, w.plan.Seconds))}
	}
	return []report.Alternative{plan("one more card", more), plan("twice the card memory", larger), plan("twice the jobs and CPUs", faster)}
}
