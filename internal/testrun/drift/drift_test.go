package drift

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

const unknown = -1

// ran returns a passing run of test "t" on one of two cards.
func ran(group record.Group, budget, peak int64, changes ...func(*record.Record)) *record.Record {
	r := &record.Record{
		Test: "t", Group: group, BudgetMiB: budget, Passed: true, Method: record.ByDevice, JobCards: 2,
		Cards: []record.Card{{Touched: peak != 0, PeakMiB: &peak}},
	}
	if peak == unknown {
		r.Method, r.Cards[0].PeakMiB = record.Unmeasured, nil
	}
	for _, change := range changes {
		change(r)
	}
	return r
}

func shared(budget, peak int64, changes ...func(*record.Record)) *record.Record {
	return ran(record.Shared, budget, peak, changes...)
}

func retried(r *record.Record) {
	r.Passed, r.Retried, r.OutOfMemory = false, true, "CUDA out of memory"
}
func failed(r *record.Record)      { r.Passed = false }
func skipped(r *record.Record)     { r.Skipped = true }
func interrupted(r *record.Record) { r.Interrupted = true }
func sawAllCards(r *record.Record) { r.JobCards = 1 }

func inShard(shard int) func(*record.Record) { return func(r *record.Record) { r.Shard = shard } }

func text(t *testing.T, e Evidence) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, Find(e)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOneTestsRecords(t *testing.T) {
	type runs = []*record.Record
	for name, c := range map[string]struct {
		records runs
		want    Kind
	}{
		"at its budget":                    {runs{shared(512, 512)}, ""},
		"just above it":                    {runs{shared(512, 513)}, Overran},
		"in one run of several":            {runs{shared(512, 600), shared(512, 500)}, Overran},
		"under a budget since raised":      {runs{shared(512, 600), shared(640, 600)}, ""},
		"seen by the retry":                {runs{shared(512, unknown, retried), ran(record.Exclusive, 0, 900)}, Overran},
		"a neighbour's victim":             {runs{shared(512, unknown, retried), ran(record.Exclusive, 0, 500)}, ""},
		"retried, and never measured":      {runs{shared(512, unknown, retried), ran(record.Exclusive, 0, unknown)}, Overran},
		"unmeasured":                       {runs{shared(8192, unknown)}, ""},
		"interrupted":                      {runs{shared(512, 900, interrupted)}, ""},
		"half its budget":                  {runs{shared(2048, 1024)}, ""},
		"under half":                       {runs{shared(2048, 1023)}, Oversized},
		"under half of a small budget":     {runs{shared(288, 32)}, ""},
		"small because it failed":          {runs{shared(2048, 100, failed)}, ""},
		"small, with an unmeasured shard":  {runs{shared(2048, 100), shared(2048, unknown)}, ""},
		"retried for another reason":       {runs{shared(512, unknown, retried, func(r *record.Record) { r.OutOfMemory = "" })}, ""},
		"shards within their own budgets":  {runs{shared(9600, 9000, inShard(1)), shared(224, 200, inShard(2))}, ""},
		"a shard above its own":            {runs{shared(224, 900, inShard(2)), shared(9600, 9000, inShard(1))}, Overran},
		"above one card's budget":          {runs{shared(9600, 900, func(r *record.Record) { r.Cards[0].BudgetMiB = 160 })}, Overran},
		"small in coarse samples":          {runs{shared(2048, 100, func(r *record.Record) { r.Coarse = true })}, ""},
		"on a card outside its rule":       {runs{shared(512, unknown, func(r *record.Record) { r.Escaped = []string{"GPU-0"} })}, Escaped},
		"a cpu test":                       {runs{ran(record.CPU, 0, 0)}, ""},
		"a cpu test on a card":             {runs{ran(record.CPU, 0, unknown)}, TouchesGPU},
		"skipped with a card hidden":       {runs{shared(2048, 0, skipped)}, Skips},
		"skipped with all cards":           {runs{shared(2048, 0, skipped, sawAllCards)}, ""},
		"skipped, and has run since":       {runs{shared(512, 0, skipped), shared(512, 500)}, ""},
		"exclusive, with no rule to judge": {runs{ran(record.Exclusive, 0, 100)}, ""},
	} {
		for i, r := range c.records {
			r.Start = time.Unix(int64(i), 0)
		}
		var got Kind
		for _, finding := range Find(Evidence{Profile: profile.New(), Records: c.records}) {
			got += finding.Kind
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRulesJudgeARunThatWasExclusive(t *testing.T) {
	set := rules.New()
	set.Tests["t"] = rules.Rule{Group: rules.Shared, MemoryMiB: 512, GPUs: 1}
	got := text(t, Evidence{Profile: profile.New(), Rules: set, Records: []*record.Record{ran(record.Exclusive, 0, 900)}})
	if want := "overran      t used 900 MiB on a budget of 512 MiB\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGoneTestsComeLast(t *testing.T) {
	e := Evidence{Profile: profile.New(), Records: []*record.Record{shared(512, 900, func(r *record.Record) { r.Test = "@@//z:z" })}}
	e.Profile.Tests = map[string]profile.Test{"//z:z": {}, "cached": {}, "a\nb": {}}
	const overran = "overran      //z:z used 900 MiB on a budget of 512 MiB\n"
	want := overran + `gone         "a\nb" is in the profile, but left no record` + "\ngone         cached is in the profile, but left no record\n"
	if diff := cmp.Diff(want, text(t, e)); diff != "" {
		t.Error(diff)
	}
	e.Suite = []string{"//z:z", "cached"}
	if diff := cmp.Diff(overran+`gone         "a\nb" is no longer in the suite`+"\n", text(t, e)); diff != "" {
		t.Error(diff)
	}
}

func TestJSON(t *testing.T) {
	for want, records := range map[string][]*record.Record{
		`{"findings":[],"kind":"drift","version":1}`: nil,
		`{"findings":[{"budget_mib":512,"kind":"overran","message":"used900MiBonabudgetof512MiB","peak_memory_mib":900,"test":"t"}],` +
			`"kind":"drift","version":1}`: {shared(512, 900)},
	} {
		var out strings.Builder
		err := WriteJSON(&out, Find(Evidence{Profile: profile.New(), Records: records}))
		if got := strings.Join(strings.Fields(out.String()), ""); err != nil || got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}
