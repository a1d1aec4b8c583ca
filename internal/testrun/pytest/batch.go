package pytest

// The engine schedules batches: tests that run in a row in one worker, under the largest of their
// budgets. They are formed in three steps.
//
//  1. Tests that should share a worker form a family: those of an xdist_group, else those that share
//     a costly fixture, else those of a file.
//  2. A file is divided by what its tests need, so that small tests do not hold a large one's budget.
//  3. Each part is cut into pieces that are short beside the whole run. A group is never cut, and a
//     costly fixture only into pieces that are long beside its set-up.

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

const (
	// A worker gets about this many batches, so that all end together, within the bounds below.
	batchesPerWorker            = 8
	shortestBatch, longestBatch = 0.1, 10.0 // Seconds.
	// mostUntimed bounds a batch of tests that were never timed.
	mostUntimed = 128
	// A fixture is costly if its set-up takes costlySeconds. A batch lasts setupsPerBatch times as long.
	costlySeconds, setupsPerBatch = 0.05, 5
	// Budgets up to smallMiB are one size class, and each further class is classRatio times as large.
	smallMiB, classRatio = 1024, 1.25
)

type batch struct {
	tests   []*test
	glued   bool   // Its tests are a group, and may depend on those before them.
	logPath string // Set once it has started. Its tests' logs are named after it.
}

// batcher holds what the batches of one run are cut to.
type batcher struct {
	setups  map[string]float64 // Seconds, by fixture; absent if unknown.
	users   map[string]int     // By fixture.
	count   int
	seconds float64 // The aim for a batch.
	untimed int     // The aim for a batch of tests with no duration.
}

// formBatches keeps the order of the tests within each batch.
func formBatches(tests []*test, setups map[string]float64, jobs int) []*batch {
	b := batcher{setups: setups, users: map[string]int{}, count: len(tests)}
	for _, t := range tests {
		for _, fixture := range t.Fixtures {
			b.users[fixture.Name]++
		}
	}
	pieces := jobs * batchesPerWorker
	b.seconds = min(max(totalSeconds(tests)/float64(pieces), shortestBatch), longestBatch)
	b.untimed = min(1+len(tests)/pieces, mostUntimed)
	var batches []*batch
	for _, members := range partition(tests, b.familyOf) {
		switch f := b.familyOf(members[0]); {
		case f.glued:
			batches = append(batches, &batch{tests: members, glued: true})
		case f.fixture != "":
			batches = append(batches, b.aroundFixture(members, f.fixture)...)
		default:
			batches = append(batches, b.ofFile(members)...)
		}
	}
	return batches
}

type family struct {
	glued         bool
	group         int
	fixture, file string
}

func (b *batcher) familyOf(t *test) family {
	if len(t.Groups) > 0 {
		return family{glued: true, group: t.group}
	}
	costliest, most := "", 0.0
	for _, fixture := range t.Fixtures {
		if cost := b.cost(fixture); cost > most {
			costliest, most = fixture.Name, cost
		}
	}
	if costliest != "" {
		return family{fixture: costliest}
	}
	return family{file: t.File}
}

// cost is what a fixture's set-up is worth avoiding, or 0. One that was never timed is taken for
// costly. A session fixture that most tests use is not: every worker will need it, once.
func (b *batcher) cost(fixture fixtureUse) float64 {
	seconds, timed := b.setups[fixture.Name]
	switch {
	case fixture.Session && 2*b.users[fixture.Name] > b.count:
		return 0
	case !timed:
		return costlySeconds
	case seconds < costlySeconds:
		return 0
	}
	return seconds
}

func (b *batcher) aroundFixture(tests []*test, fixture string) (batches []*batch) {
	setup, timed := b.setups[fixture]
	for _, part := range partition(tests, func(t *test) bool { return t.Measured && t.Rule.Group == rules.Exclusive }) {
		if !timed {
			batches = append(batches, &batch{tests: part})
			continue
		}
		// Equal pieces, so that no short remainder pays for a set-up.
		total := totalSeconds(part)
		pieces := math.Floor(total / max(b.seconds, setupsPerBatch*setup))
		batches = append(batches, cut(part, total/max(pieces, 1), len(part))...)
	}
	return batches
}

func (b *batcher) ofFile(tests []*test) (batches []*batch) {
	for _, part := range partition(tests, classOf) {
		batches = append(batches, cut(part, b.seconds, b.untimed)...)
	}
	return batches
}

// class is what the tests of a batch have in common.
type class struct {
	measured, exclusive bool
	size, gpus          int
}

func classOf(t *test) class {
	rule := &t.Rule
	switch {
	case !t.Measured:
		return class{}
	case rule.Group == rules.Exclusive:
		return class{measured: true, exclusive: true, gpus: rule.GPUs}
	case rule.MemoryMiB <= smallMiB:
		return class{measured: true}
	}
	return class{measured: true, gpus: rule.GPUs, size: 1 + int(math.Log(float64(rule.MemoryMiB)/smallMiB)/math.Log(classRatio))}
}

// cut ends a batch once it lasts some seconds, or has a number of tests with no duration.
func cut(tests []*test, seconds float64, mostUntimed int) (batches []*batch) {
	first, sum, untimed := 0, 0.0, 0
	for i, t := range tests {
		if sum += t.Rule.Seconds; t.Rule.Seconds == 0 {
			untimed++
		}
		if sum >= seconds && sum > 0 || untimed >= mostUntimed || i+1 == len(tests) {
			batches = append(batches, &batch{tests: tests[first : i+1]})
			first, sum, untimed = i+1, 0, 0
		}
	}
	return batches
}

// partition groups tests by a key, in the order of each key's first test.
func partition[K comparable](tests []*test, keyOf func(*test) K) (parts [][]*test) {
	indices := map[K]int{}
	for _, t := range tests {
		key := keyOf(t)
		index, found := indices[key]
		if !found {
			index, parts = len(parts), append(parts, nil)
			indices[key] = index
		}
		parts[index] = append(parts[index], t)
	}
	return parts
}

func totalSeconds(tests []*test) (total float64) {
	for _, t := range tests {
		total += t.Rule.Seconds
	}
	return total
}

// typicalSeconds is the guess for a test that was never timed: the median of those that were.
func typicalSeconds(tests []*test) float64 {
	var known []float64
	for _, t := range tests {
		if t.Rule.Seconds > 0 {
			known = append(known, t.Rule.Seconds)
		}
	}
	if len(known) == 0 {
		return shortestBatch
	}
	slices.Sort(known)
	return known[len(known)/2]
}

// name is unique, since no test is in two batches.
func (b *batch) name() string {
	if len(b.tests) == 1 {
		return b.tests[0].Name
	}
	return fmt.Sprintf("%s and %d more", b.tests[0].Name, len(b.tests)-1)
}

// known returns a rule that suits every test of the batch.
func (b *batch) known(typicalSeconds float64) runner.Known {
	known := runner.Known{Measured: true, Rule: rules.Rule{Group: rules.CPU}}
	rule, cpuSeconds := &known.Rule, 0.0
	var budgets []int64
	var exclusive, allCards bool
	for _, t := range b.tests {
		known.Failed = known.Failed || t.Failed
		rule.Seconds += cmp.Or(t.Rule.Seconds, typicalSeconds)
		cpuSeconds += t.Rule.CPUs * t.Rule.Seconds
		if !t.Measured {
			known.Measured = false
			continue
		}
		rule.GPUs, rule.PeakMiB = max(rule.GPUs, t.Rule.GPUs), max(rule.PeakMiB, t.Rule.PeakMiB, t.Rule.MemoryMiB)
		switch t.Rule.Group {
		case rules.Exclusive:
			exclusive, allCards = true, allCards || t.Rule.GPUs == rules.AllGPUs
		case rules.Shared:
			budgets = append(budgets, make([]int64, max(t.Rule.GPUs-len(budgets), 0))...)
			for position := range t.Rule.GPUs {
				budgets[position] = max(budgets[position], t.Rule.BudgetOn(position))
			}
		}
	}
	rule.CPUs = cpuSeconds / rule.Seconds
	switch {
	case exclusive:
		if rule.Group = rules.Exclusive; allCards || !known.Measured {
			rule.GPUs, known.Measured = rules.AllGPUs, true
		}
	case len(budgets) > 0:
		if rule.Group, rule.MemoryMiB = rules.Shared, slices.Max(budgets); len(budgets) > 1 {
			rule.CardsMiB = budgets
		}
	}
	return known
}
