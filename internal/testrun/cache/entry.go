package cache

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

// entry is what is remembered of one test. Its JSON names are part of the stored format.
type entry struct {
	// Suites lists the suites that have the test.
	Suites []membership `json:"suites"`
	// Position orders the tests whose names differ only in bytes that change at each link.
	Position int `json:"position,omitempty"`
	// Confirmations counts the recent runs in which the test passed only alone, and CleanRuns the
	// passes since the last of them.
	Confirmations int `json:"confirmations,omitempty"`
	CleanRuns     int `json:"clean_runs,omitempty"`
	// MeasureAlone is set while the test awaits a run alone, since it could not be measured beside others.
	MeasureAlone bool      `json:"measure_alone,omitempty"`
	Models       []figures `json:"models,omitempty"`
}

type membership struct {
	Suite  string `json:"suite"`
	Day    int64  `json:"day"` // when the suite last listed the test, in days since 1970
	Failed bool   `json:"failed,omitempty"`
}

// figures are a test's measurements on one card model. Those with no model are from a machine with
// no GPU, and hold only durations.
type figures struct {
	profile.Test
	// SeenCards is the most cards that the test has seen while it was measured, or 0 if unknown.
	SeenCards int `json:"seen_cards,omitempty"`
	// NeedsAll is set for a test that skipped itself until it saw all of the job's cards.
	NeedsAll bool `json:"needs_all,omitempty"`
	// Skip is set if the test's last verdict on this model was a skip.
	Skip *skip `json:"skip,omitempty"`
}

type skip struct {
	JobCards int     `json:"job_cards"`
	PeakMiB  *int64  `json:"peak_memory_mib,omitempty"` // what it used before it skipped
	Seconds  float64 `json:"seconds,omitempty"`
}

func (e *entry) membership(suite string) *membership {
	if i := slices.IndexFunc(e.Suites, func(m membership) bool { return m.Suite == suite }); i >= 0 {
		return &e.Suites[i]
	}
	return nil
}

// isFor reports whether the figures are from a card of the same model. The memory that a driver
// reserves varies a little between releases, whereas MIG instances of one name differ widely.
func (f *figures) isFor(card inventory.Card) bool {
	const tolerance = 0.05
	return f.Card == card.Name && math.Abs(float64(f.CardMemoryMiB-card.CapacityMiB)) <= tolerance*float64(card.CapacityMiB)
}

// usable reports whether the figures say enough about the GPUs to make a rule.
func (f *figures) usable() bool {
	return f.PeakMiB != nil || f.HasEscaped()
}

// choose returns the figures to plan with on some cards, or nil. It prefers those of the cards' own
// models, the most demanding first, and then those of the model whose memory is nearest.
func choose(models []figures, cards []inventory.Card) (chosen *figures, own bool) {
	for i := range models {
		f := &models[i]
		if (f.usable() || f.Skip != nil) && slices.ContainsFunc(cards, f.isFor) && (chosen == nil || needsMore(f.Test, chosen.Test)) {
			chosen = f
		}
	}
	if chosen != nil {
		return chosen, true
	}
	var largest int64
	for _, card := range cards {
		largest = max(largest, card.CapacityMiB)
	}
	distance := func(f *figures) float64 { return math.Abs(math.Log(float64(f.CardMemoryMiB+1) / float64(largest+1))) }
	for i := range models {
		if f := &models[i]; f.usable() && (chosen == nil || distance(f) < distance(chosen)) {
			chosen = f
		}
	}
	return chosen, false
}

func needsMore(a, b profile.Test) bool {
	peakA, _ := a.Peak()
	peakB, _ := b.Peak()
	if a.HasEscaped() != b.HasEscaped() {
		return a.HasEscaped()
	}
	return cmp.Or(cmp.Compare(peakA, peakB), cmp.Compare(a.GPUs, b.GPUs)) > 0
}
