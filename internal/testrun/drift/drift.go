// Package drift compares the rules that tests ran under with what they were seen to do, and lists the
// rules that no longer fit. It changes nothing.
package drift

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Kind is a way in which a rule can be wrong.
type Kind string

// The kinds, most urgent first.
const (
	Overran    Kind = "overran"     // above its budget, or out of memory and retried alone
	TouchesGPU Kind = "touches-gpu" // a cpu test that was seen on a card
	Escaped    Kind = "escaped"     // used a card that it was not given
	Skips      Kind = "skips"       // skipped itself while its rule hid some of the cards
	Oversized  Kind = "oversized"   // reserves far more than it uses
	Gone       Kind = "gone"        // in the profile, but no longer in the suite
)

var kinds = []Kind{Overran, TouchesGPU, Escaped, Skips, Oversized, Gone}

// A budget is oversized when it is more than OversizedFactor times the peak, and more than
// OversizedMiB above it.
const (
	OversizedFactor = 2
	OversizedMiB    = 256
)

// Finding is one test's drift.
type Finding struct {
	Kind      Kind   `json:"kind"`
	Test      string `json:"test"`
	Message   string `json:"message"`
	BudgetMiB int64  `json:"budget_mib,omitempty"`
	PeakMiB   *int64 `json:"peak_memory_mib,omitempty"`
}

// Evidence is what a report is made from.
type Evidence struct {
	// Profile is the profile before the records are folded in.
	Profile *profile.Profile
	Records []*record.Record
	// Rules stands in for the rule of a test that ran exclusive, as tests do while profiled. It
	// may be nil.
	Rules *rules.Set
	// Suite names every test that exists. If nil, a test is gone when it left no record.
	Suite []string
}

// Find returns the findings, by kind and then by name.
func Find(e Evidence) []Finding {
	byTest := map[string][]*record.Record{}
	for _, r := range e.Records {
		if name := rules.PlainLabel(r.Test); !r.Interrupted {
			byTest[name] = append(byTest[name], r)
		}
	}
	findings := []Finding{}
	for name, records := range byTest {
		rule, _ := e.Rules.Lookup(name)
		if finding, ok := judgeShards(records, rule); ok {
			finding.Test = name
			findings = append(findings, finding)
		}
	}
	findings = append(findings, gone(e, slices.Collect(maps.Keys(byTest)))...)
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Test, b.Test))
	})
	return findings
}

// seen sums up a test's records.
type seen struct {
	rule             rules.Rule // the latest that was not exclusive
	peak             *int64     // the largest that can be trusted
	touched, escaped bool
	exhausted        bool           // a run ran out of memory and was retried
	overrun          *record.Record // the latest run that passed the budget of one of its cards
	skips            bool           // its latest run skipped itself with some cards hidden
	complete         bool           // every run passed and was measured, so peak is all that the test needs
}

func sumUp(records []*record.Record, rule rules.Rule) seen {
	s := seen{rule: rule, complete: true}
	slices.SortFunc(records, func(a, b *record.Record) int { return a.Start.Compare(b.Start) })
	for _, r := range records {
		if r.Group != record.Exclusive {
			s.rule = rules.Rule{Group: r.Group, MemoryMiB: r.BudgetMiB}
		}
		peak, trusted := r.PeakMiB()
		if trusted && (s.peak == nil || peak > *s.peak) {
			s.peak = &peak
		}
		if r.Overran() {
			s.overrun = r
		}
		s.touched, s.escaped = s.touched || r.CardsTouched() > 0, s.escaped || len(r.Escaped) > 0
		s.exhausted = s.exhausted || r.Retried && r.OutOfMemory != ""
		s.skips = profile.SkippedNarrowed(r)
		s.complete = s.complete && trusted && r.Passed && !r.Skipped && !r.Coarse && !r.Filtered
	}
	return s
}

// judgeShards returns the most urgent finding of any shard, since each may have a rule of its own.
// Whether a budget is oversized is judged by the largest peak of them all.
func judgeShards(records []*record.Record, rule rules.Rule) (worst Finding, found bool) {
	shards := map[int][]*record.Record{}
	for _, r := range records {
		shards[r.Shard] = append(shards[r.Shard], r)
	}
	for _, shard := range slices.Sorted(maps.Keys(shards)) {
		finding, ok := judge(shards[shard], rule.ForShard(shard, shards[shard][0].Shards))
		if ok && finding.Kind != Oversized && (!found || slices.Index(kinds, finding.Kind) < slices.Index(kinds, worst.Kind)) {
			worst, found = finding, true
		}
	}
	if found {
		return worst, true
	}
	whole, _ := judge(records, rule)
	return whole, whole.Kind == Oversized
}

func judge(records []*record.Record, rule rules.Rule) (Finding, bool) {
	s := sumUp(records, rule)
	f := Finding{BudgetMiB: s.rule.MemoryMiB, PeakMiB: s.peak}
	shared := s.rule.Group == rules.Shared
	switch {
	case s.rule.Group == rules.CPU && s.touched:
		f.Kind, f.Message = TouchesGPU, "runs as cpu, but was seen on a card"
	case shared && s.peak != nil && *s.peak > f.BudgetMiB:
		f.Kind, f.Message = Overran, fmt.Sprintf("used %d MiB on a budget of %d MiB", *s.peak, f.BudgetMiB)
	case shared && s.overrun != nil && s.overrun.BudgetMiB == f.BudgetMiB:
		peak, budget, _ := s.overrun.Overrun()
		f.Kind, f.Message = Overran, fmt.Sprintf("used %d MiB on a card where its budget is %d MiB", peak, budget)
	case s.escaped:
		f.Kind, f.Message = Escaped, "used a card that it was not given; it may be setting CUDA_VISIBLE_DEVICES itself"
	case shared && s.exhausted && s.peak == nil:
		f.Kind, f.Message = Overran, fmt.Sprintf("ran out of memory on a budget of %d MiB, and its peak is unknown", f.BudgetMiB)
	case s.skips:
		f.Kind, f.Message = Skips, "skipped itself, and may need more cards than its rule gives"
	case shared && s.complete && f.BudgetMiB > max(OversizedFactor**s.peak, *s.peak+OversizedMiB):
		f.Kind, f.Message = Oversized, fmt.Sprintf("reserves %d MiB and used %d MiB", f.BudgetMiB, *s.peak)
	}
	return f, f.Kind != ""
}

func gone(e Evidence, recorded []string) []Finding {
	suite, message := e.Suite, "is no longer in the suite"
	if suite == nil {
		suite, message = recorded, "is in the profile, but left no record"
	}
	exists := map[string]bool{}
	for _, name := range suite {
		exists[name] = true
	}
	var findings []Finding
	for name := range e.Profile.Tests {
		if !exists[name] {
			findings = append(findings, Finding{Kind: Gone, Test: name, Message: message})
		}
	}
	return findings
}
