package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/cache"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// Learning makes a session take its rules from a cache, and update the cache with what it measures.
type Learning struct {
	CacheDir string
	// Suite tells this suite from others that share the cache: a run forgets only its own suite's
	// tests. By default it is the source.
	Suite         string
	Profile       string // A profile to start from, or "". It is only read.
	OverridesFile string // Or "".
	RequireGPU    bool   // A machine with no NVIDIA hardware is an error.
}

func (s *Session) openCache() (_ *cache.Cache, err error) {
	options := cache.Options{
		Dir: s.Learning.CacheDir, Suite: cmp.Or(s.Learning.Suite, suiteName(&s.Source)), Profile: s.Learning.Profile,
		Notice: func(text string) { s.note("%s", text) },
	}
	if s.Learning.OverridesFile != "" {
		if options.Overrides, err = rulegen.LoadOverrides(s.Learning.OverridesFile); err != nil {
			return nil, err
		}
	}
	return cache.Open(options)
}

// suiteName is the source, spelt so that "build" and "./build/" are one suite.
func suiteName(source *suite.Source) string {
	flag, path, _ := strings.Cut(source.String(), " ")
	return flag + " " + filepath.ToSlash(filepath.Clean(path))
}

// findCards sets the job's cards. A machine with no NVIDIA hardware at all, such as a laptop, runs
// the suite without any. Hardware, or an installed driver, that does not work stays an error.
func (e *Engine) findCards(ctx context.Context) error {
	cards, err := usableCards(ctx, e.Host)
	switch {
	case err == nil:
		e.Cards = cards
		if !slices.ContainsFunc(cards, func(card *gpu.Device) bool { return !card.MIG }) {
			e.options.UnmeasuredGPUs = 1 // A process can use only one MIG instance, so the others can work too.
		}
		return nil
	case !errors.Is(err, gpu.ErrNoLibrary) && !errors.Is(err, errNoCards) || gpu.HardwarePresent() || maskHidesCards(err):
		return err
	case e.session.Learning.RequireGPU:
		return fmt.Errorf("%w, and GPUCI_DRIVER=real forbids a run without one", err)
	}
	e.options.noCards = true
	e.session.note("This machine has no NVIDIA GPU, so the tests run in parallel without one, and nothing is learnt about GPUs. GPUCI_DRIVER=real makes this an error.")
	return nil
}

// Recall reads what the cache knows of a whole suite, for Known. Select and Run do so themselves.
func (e *Engine) Recall(tests []suite.Test) {
	if e.cache == nil {
		return
	}
	cards := e.dryRun.described
	if live := slices.Concat(e.Cards, e.dryRun.real); len(live) > 0 {
		cards = nil
		for _, card := range usableTogether(live) {
			cards = append(cards, card.Card)
		}
	}
	e.names = make([]string, len(tests))
	for i := range tests {
		e.names[i] = tests[i].Name
	}
	e.recalled = e.cache.Recall(e.names, cards)
}

// Known returns what the rules file, or else the cache, says of a test that was recalled.
func (e *Engine) Known(name string) Known {
	var known Known
	if e.recalled != nil {
		known.Rule, known.Measured = e.recalled.Rule(name)
		known.Failed, known.Skips, known.Alone = e.recalled.Failed(name), e.recalled.Skips(name), e.recalled.Alone(name)
	}
	if rule, found := e.rules.Lookup(name); found {
		known.Rule, known.Measured, known.Alone = rule, true, false
	}
	return known
}

// commonRules returns the rules that every shard of a run has alike, or nil. The cache is not among
// them: it differs from machine to machine.
func (e *Engine) commonRules() *rules.Set {
	if e.rules == nil && e.cache != nil && e.cache.Profile() != nil {
		return rulegen.Derive(e.cache.Profile(), rulegen.Options{Policy: rulegen.DefaultPolicy()})
	}
	return e.rules
}

// announce says how the tests without a rule will run.
func (e *Engine) announce(tests []suite.Test) {
	s := e.session
	var missing []string
	for i := range tests {
		if !tests[i].Disabled && !e.options.Known(tests[i].Name).Measured {
			missing = append(missing, tests[i].Name)
		}
	}
	switch {
	case s.Disabled:
		s.note("%s is set, so tests run one at a time and reserve no card.", execute.DisableVariable)
	case s.Learning == nil && e.rules == nil:
		s.note("There are no --rules, so each test has the cards to itself and is measured.")
	case len(missing) == 0 || e.options.noCards:
	case s.Learning == nil:
		s.note("Not in %s, so run exclusively: %s", s.RulesFile, someOf(missing))
	case e.options.ShareUnmeasured && !e.Host.TellsProcessesApart():
		s.note("Measuring %s, one at a time: the driver does not say here which process holds what.", phrase.Plural(len(missing), "new test"))
	default:
		s.note("Measuring %s.", phrase.Plural(len(missing), "new test"))
	}
}

// learn updates the cache with the tests that ran to a verdict. extra may be nil.
func (e *Engine) learn(run *report.Run, extra func() []record.Record, filtered bool) {
	if e.cache == nil || e.session.Disabled {
		return
	}
	learnt := cache.Run{Tests: e.names, Filtered: filtered}
	blind := !slices.ContainsFunc(run.Records(), func(r *record.Record) bool { return r.Method == record.ByProcess && r.CardsTouched() > 0 })
	for i := range run.Tests {
		if result := &run.Tests[i]; ended(result.Verdict) {
			learnt.Outcomes = append(learnt.Outcomes, cache.Outcome{
				Name: result.Name, Failed: result.Verdict.Failure(), Skipped: result.Verdict == suite.Skipped,
				Confirmed: result.Confirmation == report.PassedAlone, Records: result.Records, MeasureAlone: blind && wentUnmeasured(result.Records),
			})
		}
	}
	if extra != nil {
		for _, measured := range extra() {
			learnt.Tests = append(learnt.Tests, measured.Test)
			learnt.Outcomes = append(learnt.Outcomes, cache.Outcome{Name: measured.Test, Records: []record.Record{measured}})
		}
	}
	e.cache.Learn(learnt)
}

// wentUnmeasured reports whether a test's last attempt was beside other new tests, and gave no figure.
func wentUnmeasured(records []record.Record) bool {
	return len(records) > 0 && records[len(records)-1].Pooled && records[len(records)-1].Method == record.Unmeasured
}
