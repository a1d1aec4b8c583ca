package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// predict prints the plan for the tests, and runs nothing.
func (e *Engine) predict(source string, tests []suite.Test) (err error) {
	s, cards := e.session, e.dryRun
	if cards.planned == nil {
		if cards, err = e.cardsToPredictFor(); err != nil {
			return err
		}
	}
	prediction := predict(tests, e.options, cards)
	prediction.Source = source
	for _, warning := range prediction.Warnings {
		s.note("warning: %s", warning)
	}
	if s.Outputs.HTML != "" {
		if err := render(s.Outputs.HTML, prediction.HTML); err != nil {
			return err
		}
	}
	return s.print(prediction, prediction.Summary())
}

// cardsToPredictFor returns the cards that the user named, or else this machine's, or else one like
// the card that the rules were made for.
func (e *Engine) cardsToPredictFor() (cardSet, error) {
	if len(e.session.Cards) > 0 {
		return describedCards(e.session.Cards), nil
	}
	if cards, err := jobCards(context.Background(), e.Host); err == nil {
		return cards, nil
	}
	set := e.commonRules()
	if set == nil || set.CardMemoryMiB == 0 {
		return cardSet{}, exit.Usagef("no GPU was found here: say which cards to predict for, such as --cards 2x16GiB")
	}
	e.session.note("No GPU was found here, so this is for one card like that of the rules; --cards names others.")
	return describedCards([]int64{set.CardMemoryMiB}), nil
}

// predict plans the tests for at least one card. Nothing says how many unmeasured tests would fit
// together, so they count as running alone.
func predict(tests []suite.Test, options Options, cards cardSet) *report.Prediction {
	options.ShareUnmeasured, options.noCards = false, false
	w := newWorkload(tests, options.needsOf(tests), &options, cards.planned, false)
	p := report.NewPrediction(w.describe(cards.described))
	p.Seconds, p.Estimate, p.Alternatives = report.Round(w.plan.Seconds), w.estimate(w.tasks), w.alternatives()
	guess := fmt.Sprintf("no measured time are guessed at %.2fs each", typicalSeconds(w.needs))
	p.Warnings = w.warn(w.warnings(), guess, func(i int) bool { return w.needs[i].Seconds == 0 && !tests[i].Disabled })
	for i, slot := range w.plan.Slots {
		need := w.requestOf(i, slot.Cards)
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
	largest := slices.MaxFunc(w.machine.Cards, func(a, b schedule.Capacity) int { return cmp.Compare(a.MemoryMiB, b.MemoryMiB) })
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
