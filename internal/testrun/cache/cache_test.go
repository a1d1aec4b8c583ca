package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
)

var (
	t4   = inventory.Card{Name: "Tesla T4", CapacityMiB: 15_000}
	a100 = inventory.Card{Name: "A100", CapacityMiB: 40_000}
	h100 = inventory.Card{Name: "H100", CapacityMiB: 80_000}

	ticks atomic.Int64
)

// attempt returns a passing record with a peak for each card that the test saw, which is all of them.
func attempt(card inventory.Card, peaks ...int64) record.Record {
	r := record.Record{
		Group: record.Exclusive, Method: record.ByDevice, JobCards: len(peaks), Passed: true, Seconds: 2,
		Start: time.Date(2026, 1, 1, 0, 0, int(ticks.Add(1)), 0, time.UTC),
	}
	for _, peak := range peaks {
		r.Cards = append(r.Cards, record.Card{Card: card, PeakMiB: &peak, Touched: peak > 0})
	}
	return r
}

func with(r record.Record, changes ...func(*record.Record)) record.Record {
	for _, change := range changes {
		change(&r)
	}
	return r
}

func failing(r *record.Record)   { r.Passed, r.ExitCode = false, 1 }
func exhausted(r *record.Record) { r.Passed, r.OutOfMemory = false, "CUDA out of memory" }
func retried(r *record.Record)   { r.Retried = true }
func pooled(r *record.Record)    { r.Pooled = true }
func skipping(r *record.Record)  { r.Skipped = true }
func narrowed(r *record.Record)  { r.JobCards = 2 }
func coarse(r *record.Record)    { r.Coarse = true }
func escaping(r *record.Record)  { r.Method, r.Escaped = record.Unmeasured, []string{"GPU-1"} }

func passed(name string, records ...record.Record) Outcome {
	return Outcome{Name: name, Records: records}
}

// job is a suite's view of a cache folder.
type job struct {
	*Cache
	notices *[]string
}

func open(t testing.TB, options Options) job {
	t.Helper()
	j := job{notices: new([]string)}
	options.Notice = func(message string) { *j.notices = append(*j.notices, message) }
	if options.Dir == "" {
		options.Dir = filepath.Join(t.TempDir(), DefaultDir)
	}
	var err error
	if j.Cache, err = Open(options); err != nil {
		t.Fatal(err)
	}
	return j
}

// ran learns from a whole run of exactly these tests.
func (j job) ran(outcomes ...Outcome) {
	run := Run{Outcomes: outcomes}
	for _, outcome := range outcomes {
		run.Tests = append(run.Tests, outcome.Name)
	}
	j.Learn(run)
}

func describe(t *testing.T, known *Known, name string) string {
	t.Helper()
	rule, measured := known.Rule(name)
	if err := rule.Check(); err != nil {
		t.Errorf("%s: %v", name, err)
	}
	text := "unknown"
	if measured {
		text = rulegen.Describe(rule)
	}
	if known.Failed(name) {
		text += "; failed"
	}
	if known.Skips(name) {
		text += "; skips"
	}
	return text
}

func (j job) want(t *testing.T, name, want string, cards ...inventory.Card) {
	t.Helper()
	if got := describe(t, j.Recall([]string{name}, cards), name); got != want {
		t.Errorf("%s on %v: got %q, want %q", name, cards, got, want)
	}
}

func TestWhatRunsTeach(t *testing.T) {
	const small = "shared, 224 MiB on one card"
	pass := func(peaks ...int64) Outcome { return passed("t", attempt(t4, peaks...)) }
	passes := func(count int, peak int64, changes ...func(*record.Record)) (outcomes []Outcome) {
		for range count {
			outcomes = append(outcomes, passed("t", with(attempt(t4, peak, 0), changes...)))
		}
		return outcomes
	}
	fail := func() Outcome {
		return Outcome{Name: "t", Failed: true, Records: []record.Record{with(attempt(t4, 10), failing, narrowed)}}
	}
	skip := func(r record.Record) Outcome {
		return Outcome{Name: "t", Skipped: true, Records: []record.Record{with(r, skipping)}}
	}
	confirm := func(first ...func(*record.Record)) Outcome {
		return Outcome{Name: "t", Confirmed: true, Records: []record.Record{with(attempt(t4, 100), append(first, retried)...), attempt(t4, 200, 0)}}
	}
	type runs = []Outcome
	for name, c := range map[string]struct {
		runs []Outcome
		want string
	}{
		"a pass":                     {runs{pass(200, 0)}, small},
		"no GPU":                     {runs{pass(0, 0)}, "cpu, no reservation"},
		"a context on every card":    {runs{pass(9000, 130)}, "shared, 9472MiB,160MiB on its 2 cards"},
		"only the second card":       {runs{pass(0, 900)}, "shared, 32MiB,960MiB on its 2 cards"},
		"more cards than the job":    {runs{pass(900, 900, 900, 900)}, "shared, 960 MiB on each of 2 cards"},
		"has seen only one card":     {runs{pass(200)}, "shared, 224MiB,32MiB on its 2 cards"},
		"failures change no group":   {runs{pass(200, 0), fail(), fail(), fail(), fail()}, small + "; failed"},
		"a pass clears the failure":  {runs{pass(200, 0), fail(), pass(200, 0)}, small},
		"never passed":               {runs{fail()}, "unknown; failed"},
		"coarse runs lower nothing":  {slices.Concat(runs{pass(200, 0)}, passes(25, 10, coarse)), small},
		"exact runs do":              {slices.Concat(runs{pass(9000, 0)}, passes(profile.Window, 200)), small},
		"escaped":                    {runs{pass(200, 0), passed("t", with(attempt(t4, 0), escaping))}, "exclusive, all cards"},
		"a skip that uses no GPU":    {runs{skip(attempt(t4, 0, 0))}, "cpu, no reservation; skips"},
		"a skip that opens a card":   {runs{skip(attempt(t4, 130, 0))}, "shared, 160MiB,32MiB on its 2 cards; skips"},
		"a new skip sees all cards":  {runs{pass(200, 0), skip(attempt(t4, 0, 0))}, "shared, 224MiB,32MiB on its 2 cards; skips"},
		"a skip on a smaller job":    {runs{skip(attempt(t4, 0))}, "unknown"},
		"a skip that has ended":      {runs{skip(attempt(t4, 0, 0)), pass(200, 0)}, small},
		"skipped for want of cards":  {runs{confirm(skipping, narrowed), pass(200, 0)}, "shared, 224MiB,32MiB on its 2 cards"},
		"confirmed once":             {runs{confirm(failing)}, small},
		"confirmed twice":            {runs{confirm(failing), pass(200, 0), confirm(failing)}, "exclusive, all cards"},
		"confirmed now and then":     {slices.Concat(runs{confirm(failing)}, passes(cleanRunsToForgive, 200), runs{confirm(failing)}), small},
		"a miss with no budget":      {runs{confirm(exhausted, pooled), confirm(failing)}, small},
		"stays alone":                {slices.Concat(runs{confirm(failing), confirm(failing)}, passes(cleanRunsToShare-1, 200)), "exclusive, all cards"},
		"gets one more chance":       {slices.Concat(runs{confirm(failing), confirm(failing)}, passes(cleanRunsToShare, 200)), small},
		"an interrupted run is void": {runs{passed("t", with(attempt(t4, 5, 0), func(r *record.Record) { r.Interrupted = true }))}, "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			j := open(t, Options{})
			for _, outcome := range c.runs {
				j.Learn(Run{Outcomes: []Outcome{outcome}})
			}
			j.want(t, "t", c.want, t4, t4)
			if len(*j.notices) > 0 {
				t.Errorf("notices: %q", *j.notices)
			}
		})
	}
}

func TestEachModelHasItsOwnFigures(t *testing.T) {
	j := open(t, Options{})
	j.ran(passed("t", attempt(t4, 14_000)))
	j.want(t, "t", "exclusive, one card", t4)
	j.want(t, "t", "shared, 14720 MiB on one card", h100)
	j.ran(passed("t", attempt(h100, 20_000)))
	j.want(t, "t", "shared, 21024 MiB on one card", h100)
	j.want(t, "t", "exclusive, one card", t4)
	j.want(t, "t", "shared, 14720 MiB on one card", inventory.Card{Name: "L4", CapacityMiB: 22_000})
	j.want(t, "t", "shared, 21024 MiB on one card", a100)

	for model, want := range map[string]int64{"t4": 14_000, "H100": 20_000} {
		exported, err := j.Export(model)
		if err != nil || *exported.Profile.Tests["t"].PeakMiB != want || len(exported.OtherModels) != 1 {
			t.Errorf("export for %s: %+v, %v", model, exported, err)
		}
	}
	if _, err := j.Export("V100"); err == nil || !strings.Contains(err.Error(), "Tesla T4 (15 GiB)") {
		t.Errorf("export for a model that is absent: %v", err)
	}
}

func TestAMachineWithNoGPULearnsOnlyDurations(t *testing.T) {
	j := open(t, Options{})
	j.ran(passed("t", record.Record{Group: record.CPU, Method: record.Unmeasured, Passed: true, Seconds: 7}))
	for _, cards := range [][]inventory.Card{nil, {t4}} {
		if rule, measured := j.Recall([]string{"t"}, cards).Rule("t"); measured || rule.Seconds != 7 {
			t.Errorf("on %v: got %+v, %v", cards, rule, measured)
		}
	}
}

func TestOnlyAWholeRunOfTheirOwnSuiteForgetsTests(t *testing.T) {
	const known = "shared, 224 MiB on one card"
	pass := func(name string) Outcome { return passed(name, attempt(t4, 200)) }
	unit := open(t, Options{Suite: "unit"})
	other := open(t, Options{Suite: "other", Dir: unit.options.Dir})
	unit.ran(pass("a"), pass("b"), pass("both"))
	other.ran(pass("c"), pass("both"))
	for range profile.Window + 1 {
		unit.Learn(Run{Tests: []string{"a"}, Filtered: true, Outcomes: []Outcome{passed("a", attempt(t4, 1))}})
	}
	unit.Learn(Run{Tests: []string{"a", "b", "both"}}) // It was interrupted at once.
	for _, name := range []string{"a", "b", "c", "both"} {
		unit.want(t, name, known, t4)
	}
	unit.ran(pass("a"))
	unit.want(t, "b", "unknown", t4)
	other.want(t, "c", known, t4)
	other.want(t, "both", known, t4)
}

func TestASuiteThatNoLongerRunsIsForgotten(t *testing.T) {
	old := open(t, Options{Suite: "old"})
	old.ran(passed("t", attempt(t4, 200)))
	b := old.store.read(bucketOf("t"))
	day := b.summary("t").Suites[0].Day
	for _, after := range []int64{daysToForget, daysToForget + 1} {
		if b.forget(nil, "new", day+after); (b.summary("t") == nil) != (after > daysToForget) {
			t.Errorf("after %d days the entry is %+v", after, b.summary("t"))
		}
	}
}

func TestJobsThatShareACacheLoseNoUpdate(t *testing.T) {
	const jobs = 12
	dir := t.TempDir()
	var group sync.WaitGroup
	for i := range jobs {
		j := open(t, Options{Dir: dir})
		group.Go(func() {
			j.Learn(Run{Outcomes: []Outcome{passed("common", attempt(t4, 200)), passed(fmt.Sprint(i), attempt(t4, 200))}})
		})
	}
	group.Wait()
	exported, err := open(t, Options{Dir: dir}).Export("")
	if err != nil {
		t.Fatal(err)
	}
	if tests := exported.Profile.Tests; len(tests) != jobs+1 || len(tests["common"].Runs) != jobs {
		t.Errorf("got %d tests, and %d runs of the common one", len(tests), len(tests["common"].Runs))
	}
}

func TestDamageCostsOneNotice(t *testing.T) {
	for name, damage := range map[string]func(text string) string{
		"emptied":    func(string) string { return "" },
		"cut short":  func(text string) string { return text[:len(text)/2] },
		"zeroed":     func(text string) string { return strings.Repeat("\x00", len(text)) },
		"wrong type": func(text string) string { return strings.Replace(text, `"gpus":1`, `"gpus":"1"`, 1) },
		"impossible": func(text string) string { return strings.Replace(text, `"gpus":1`, `"gpus":-1`, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			j := open(t, Options{})
			j.ran(passed("t", attempt(t4, 900)))
			path := j.store.path(bucketOf("t"))
			text, _ := os.ReadFile(path)
			if err := os.WriteFile(path, []byte(damage(string(text))), 0o666); err != nil {
				t.Fatal(err)
			}
			j.want(t, "t", "unknown", t4)
			j.ran(passed("t", attempt(t4, 200)))
			if len(*j.notices) != 1 || !strings.Contains((*j.notices)[0], path) {
				t.Errorf("notices: %q", *j.notices)
			}
			next := open(t, Options{Dir: j.options.Dir})
			if next.want(t, "t", "shared, 224 MiB on one card", t4); len(*next.notices) > 0 {
				t.Errorf("the next run is told: %q", *next.notices)
			}
		})
	}
}

func TestAFolderThatCannotBeWrittenIsANotice(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte("mine"), 0o666); err != nil {
		t.Fatal(err)
	}
	j := open(t, Options{Dir: file})
	j.want(t, "t", "unknown", t4)
	j.ran(passed("t", attempt(t4, 200)))
	if text, _ := os.ReadFile(file); string(text) != "mine" || !strings.Contains(strings.Join(*j.notices, "\n"), "was not updated") {
		t.Errorf("the file holds %q, and the notices are %q", text, *j.notices)
	}
}

func TestItIgnoresItselfInGitButNothingElse(t *testing.T) {
	own, borrowed := open(t, Options{}), open(t, Options{Dir: t.TempDir()})
	if err := os.WriteFile(filepath.Join(borrowed.options.Dir, "main.cu"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	for j, want := range map[job]string{own: ".gitignore", borrowed: "v1/.gitignore"} {
		j.ran(passed("t", attempt(t4, 200)))
		top, _ := filepath.Glob(filepath.Join(j.options.Dir, ".gitignore"))
		inner, _ := filepath.Glob(filepath.Join(j.options.Dir, "*", ".gitignore"))
		text, _ := os.ReadFile(filepath.Join(j.options.Dir, want))
		if len(top)+len(inner) != 1 || !strings.HasSuffix(string(text), "\n*\n") {
			t.Errorf("want only %s, found %q %q", want, top, inner)
		}
	}
}

func TestNamesThatChangeAtEachLinkKeepTheirHistory(t *testing.T) {
	link := func(addresses ...string) (names []string) {
		for _, address := range addresses {
			names = append(names, "Sizes/Conv.Runs/16-byte object <"+address+" 00-00 00-00>")
		}
		return append(names, "Ptr.Runs/0x55d0"+strings.ReplaceAll(strings.ToLower(addresses[0]), "-", ""))
	}
	j, first, second := open(t, Options{}), link("F0-A3", "10-A3"), link("20-B7", "E0-B7")
	j.ran(passed(first[0], attempt(t4, 200)), passed(first[1], attempt(t4, 9000)), passed(first[2], attempt(t4, 0)))
	known := j.Recall(second, []inventory.Card{t4})
	for i, want := range []string{"shared, 224 MiB on one card", "shared, 9472 MiB on one card", "cpu, no reservation"} {
		if got := describe(t, known, second[i]); got != want {
			t.Errorf("%s: got %s, want %s", second[i], got, want)
		}
	}
	j.ran(passed(second[0], attempt(t4, 1)), passed(second[1], attempt(t4, 1)), passed(second[2], attempt(t4, 0)))
	j.want(t, second[1], "shared, 9472 MiB on one card", t4)
	if exported, err := j.Export(""); err != nil || !slices.Equal(exported.Profile.Names(), slices.Sorted(slices.Values(second))) {
		t.Errorf("got %+v, %v", exported, err)
	}
}

func TestAProfileIsAStartAndIsOnlyRead(t *testing.T) {
	source, path := open(t, Options{}), filepath.Join(t.TempDir(), "profile.json")
	source.ran(passed("t", attempt(t4, 9000)))
	exported, err := source.Export("")
	if err != nil || exported.Profile.Save(path) != nil {
		t.Fatal(err)
	}
	j := open(t, Options{Profile: path})
	j.want(t, "t", "shared, 9472 MiB on one card", t4)
	j.ran(passed("t", with(attempt(t4, 200), coarse)))
	j.want(t, "t", "shared, 9472 MiB on one card", t4)
	j.ran(passed("t", attempt(h100, 200)))
	j.want(t, "t", "shared, 224 MiB on one card", h100)
	if text, _ := os.ReadFile(path); string(text) != string(exported.Profile.Marshal()) {
		t.Errorf("the profile has changed to %s", text)
	}
	if _, err := Open(Options{Profile: path + ".absent"}); err == nil {
		t.Error("a missing profile is no error")
	}
}

func TestWhatWasLearntOutranksTheProfile(t *testing.T) {
	j, path := open(t, Options{}), filepath.Join(t.TempDir(), "profile.json")
	j.ran(passed("t", attempt(t4, 200)))
	p := profile.New()
	p.Add(new(with(attempt(t4, 9000), func(r *record.Record) { r.Test = "t" })))
	if err := p.Save(path); err != nil {
		t.Fatal(err)
	}
	// The cache's own measurements of this model are nearer to the truth than a file that may be old.
	open(t, Options{Dir: j.options.Dir, Profile: path}).want(t, "t", "shared, 224 MiB on one card", t4)
}

func TestOverridesWin(t *testing.T) {
	overrides, err := rulegen.DecodeOverrides("f", []byte("perf_* group=exclusive # they assert on time\nnew memory=1GiB # known"))
	if err != nil {
		t.Fatal(err)
	}
	j := open(t, Options{Overrides: overrides})
	j.ran(passed("perf_conv", attempt(t4, 200)))
	j.want(t, "perf_conv", "exclusive, one card", t4)
	j.want(t, "new", "shared, 1024 MiB on one card", t4)
}

// The fixture was written by the first release of the format. Never regenerate it.
func TestVersion1OpensWhole(t *testing.T) {
	j := open(t, Options{Suite: "ctest build"})
	if err := os.CopyFS(j.options.Dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"conv": "shared, 224 MiB on one card", "xla": "shared, 9472MiB,160MiB on its 2 cards", "parse": "cpu, no reservation",
		"broken": "unknown; failed", "nccl": "cpu, no reservation; skips", "timing": "exclusive, all cards",
	}
	got := map[string]string{}
	for name := range want {
		got[name] = describe(t, j.Recall([]string{name}, []inventory.Card{t4, t4}), name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	j.Learn(Run{Outcomes: []Outcome{passed("conv", attempt(h100, 1, 0))}})
	exported, err := j.Export("H100")
	if err != nil || len(exported.Profile.Tests["conv"].Runs) != 2 || *exported.Profile.Tests["conv"].PeakMiB != 700 || len(*j.notices) > 0 {
		t.Errorf("got %+v, %v, %q", exported, err, *j.notices)
	}
}

// BenchmarkUpdate times a cache and a profile of 50,000 tests with 20 runs each, after a run of one.
// The baseline is decoding and writing the whole profile.
func BenchmarkUpdate(b *testing.B) {
	const tests = 50_000
	j, path := open(b, Options{}), filepath.Join(b.TempDir(), "profile.json")
	history := make([]record.Record, profile.Window)
	for i := range history {
		history[i] = attempt(t4, int64(1000+i))
	}
	var run Run
	for i := range tests {
		name := fmt.Sprintf("tests/nn/test_layers.py::test_case[%d]", i)
		run.Tests, run.Outcomes = append(run.Tests, name), append(run.Outcomes, passed(name, history...))
	}
	j.Learn(run)
	exported, err := j.Export("")
	if err != nil || exported.Profile.Save(path) != nil {
		b.Fatal(err)
	}
	seconds := map[string]float64{}
	timed := func(name string, work func() error) {
		start := time.Now()
		if err := work(); err != nil {
			b.Fatal(err)
		}
		seconds[name] += time.Since(start).Seconds()
	}
	for b.Loop() {
		r := with(attempt(t4, 2000), func(r *record.Record) { r.Test = run.Tests[7] })
		one := []Outcome{passed(r.Test, r)}
		timed("filtered", func() error { j.Learn(Run{Tests: run.Tests[7:8], Filtered: true, Outcomes: one}); return nil })
		timed("listed", func() error { j.Learn(Run{Tests: run.Tests, Outcomes: one}); return nil })
		timed("recall", func() error { j.Recall(run.Tests, []inventory.Card{t4}); return nil })
		timed("profile", func() error { return profile.AddRecords(path, []*record.Record{&r}, false) })
		timed("baseline", func() error { return profile.Update(path, func(*profile.Profile) error { return nil }) })
	}
	b.ReportMetric(0, "ns/op")
	for name, total := range seconds {
		b.ReportMetric(total/float64(b.N), "s/"+name)
	}
	b.ReportMetric(seconds["listed"]/seconds["baseline"], "listed-vs-baseline")
}
