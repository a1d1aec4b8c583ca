package profile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// ran returns a passing record of test "t", an hour number after the epoch, with a peak a card.
func ran(hour int, peaks ...int64) *record.Record {
	r := &record.Record{
		Test: "t", Start: epoch.Add(time.Duration(hour) * time.Hour), Seconds: 1,
		Passed: true, Method: record.ByDevice, Driver: "570.1",
	}
	for _, peak := range peaks {
		r.Cards = append(r.Cards, record.Card{Card: inventory.Card{Name: "card", CapacityMiB: 16000}, PeakMiB: &peak, Touched: peak > 0})
	}
	return r
}

func changed(r *record.Record, change func(*record.Record)) *record.Record {
	change(r)
	return r
}

func failing(r *record.Record)          { r.Passed, r.ExitCode = false, 3 }
func exhausted(r *record.Record)        { r.Passed, r.OutOfMemory = false, "CUDA out of memory" }
func skipping(r *record.Record)         { r.Skipped = true }
func skippingNarrowed(r *record.Record) { r.Skipped, r.JobCards = true, 2 }
func failingAsCPU(r *record.Record)     { r.Group, r.Passed, r.ExitCode = record.CPU, false, 3 }
func untrusted(r *record.Record) {
	r.Method, r.Distrust = record.Unmeasured, "it had neighbours"
	for i := range r.Cards {
		r.Cards[i].PeakMiB = nil
	}
}

func inShard(shard int) func(*record.Record) { return func(r *record.Record) { r.Shard = shard } }

func repeated(first, count int, peak int64) (records []*record.Record) {
	for i := range count {
		records = append(records, ran(first+i, peak))
	}
	return records
}

func brief(t Test) string {
	if peak, known := t.Peak(); known {
		return strings.TrimSpace(fmt.Sprintf("%d MiB x%d %s", peak, t.GPUs, t.Failure))
	}
	return strings.TrimSpace("unknown " + t.Failure)
}

func TestFolding(t *testing.T) {
	type batch = []*record.Record
	for name, c := range map[string]struct {
		batches []batch
		want    string
	}{
		"largest peak on any card":     {[]batch{{ran(1, 100, 700), ran(2, 300, 0)}}, "700 MiB x2"},
		"no GPU":                       {[]batch{{ran(1, 0, 0)}}, "0 MiB x0"},
		"rises at once":                {[]batch{repeated(0, Window, 100), {ran(99, 900)}}, "900 MiB x1"},
		"holds for a window":           {[]batch{{ran(0, 900)}, repeated(1, Window-1, 100)}, "900 MiB x1"},
		"falls after a window":         {[]batch{{ran(0, 900)}, repeated(1, Window, 100)}, "100 MiB x1"},
		"a large batch keeps its peak": {[]batch{append(repeated(1, 3*Window, 100), ran(0, 900))}, "900 MiB x1"},
		"untrusted alone":              {[]batch{{changed(ran(1, 0), untrusted)}}, "unknown"},
		"untrusted is no peak":         {[]batch{{ran(1, 100), changed(ran(2, 900), untrusted)}}, "100 MiB x1"},
		"a cpu test seen on a card":    {[]batch{{ran(1, 0)}, {changed(ran(2, 900), untrusted)}}, "unknown"},
		"and then not for a window":    {[]batch{{changed(ran(0, 900), untrusted)}, repeated(1, Window, 0)}, "0 MiB x0"},
		"skipped is not small":         {[]batch{{changed(ran(1, 0), skipping)}}, "unknown"},
		"failed":                       {[]batch{{changed(ran(1, 100), failing)}}, "unknown exit status 3"},
		"a failed run raises":          {[]batch{{ran(1, 100), changed(ran(2, 500), failing)}}, "500 MiB x1"},
		"exhaustion stands":            {[]batch{{changed(ran(0, 1), exhausted)}, repeated(1, PassesToForgive-1, 9)}, "9 MiB x1 ran out of GPU memory"},
		"exhaustion is forgiven":       {[]batch{{changed(ran(0, 1), exhausted)}, repeated(1, PassesToForgive, 9)}, "9 MiB x1"},
		"a retried failure is no fault": {
			[]batch{{changed(changed(ran(1, 100), failing), func(r *record.Record) { r.Retried = true }), ran(2, 800)}}, "800 MiB x1",
		},
		"an unmeasured shard": {
			[]batch{{changed(ran(1, 100), inShard(1)), changed(changed(ran(1, 0), untrusted), inShard(2))}}, "unknown",
		},
		"a skip on a smaller machine changes nothing": {[]batch{{ran(0, 500, 500)}, {changed(ran(1, 0), skipping)}}, "500 MiB x2"},
		"a skip with cards hidden asks for all":       {[]batch{{ran(0, 500)}, {changed(ran(1, 0), skippingNarrowed)}}, "unknown"},
		"and is measured with them":                   {[]batch{{ran(0, 500)}, {changed(ran(1, 0), skippingNarrowed)}, {ran(2, 500, 500)}}, "500 MiB x2"},
		"or keeps them while it skips": {
			[]batch{{ran(0, 500)}, {changed(ran(1, 0), skippingNarrowed)}, {changed(ran(2, 0, 0), skipping)}}, "unknown",
		},
		"a cpu test that fails stays cpu": {[]batch{{ran(0, 0)}, {changed(ran(1, 0), failingAsCPU)}}, "0 MiB x0"},
		"unless it failed on a card":      {[]batch{{ran(0, 0)}, {changed(ran(1, 9), failingAsCPU)}}, "9 MiB x1"},
		"too few cards lower nothing":     {[]batch{{ran(0, 500, 500)}, repeated(1, 2*Window, 0)}, "500 MiB x2"},
	} {
		p := New()
		for _, records := range c.batches {
			p.Add(records...)
		}
		if got := brief(p.Tests["t"]); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestUntrustedRunsPushNoPeakOut(t *testing.T) {
	p := New()
	p.Add(ran(0, 900))
	for hour := 1; hour < 3*Window; hour++ {
		p.Add(changed(ran(hour, 1), untrusted))
	}
	if test := p.Tests["t"]; brief(test) != "900 MiB x1" || test.Method != record.ByDevice || len(test.Runs) != 1+untrustedWindow {
		t.Errorf("got %+v", test)
	}
}

func TestShardsKeepTheirOwnWindowsUntilRetired(t *testing.T) {
	p := New()
	p.Add(changed(ran(0, 900), inShard(1)))
	for shard := 2; shard < 3*Window; shard++ {
		p.Add(changed(ran(1, 100), inShard(shard)))
	}
	if got := brief(p.Tests["t"]); got != "900 MiB x1" {
		t.Errorf("small shards pushed the large one out: %s", got)
	}
	for hour := range Window {
		p.Add(changed(ran(100+hour, 100), inShard(2)))
	}
	if got := brief(p.Tests["t"]); got != "100 MiB x1" {
		t.Errorf("a shard that no longer runs still counts: %s", got)
	}
}

func TestAddingAgainOrInAnotherOrderChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var records []*record.Record
	for hour := range 3 * Window {
		r := changed(ran(hour, 100+random.Int64N(900)), inShard(1+random.IntN(2)))
		if random.IntN(5) == 0 {
			untrusted(r)
		}
		records = append(records, r)
	}
	once, again := New(), New()
	once.Add(records...)
	for range 3 {
		random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
		again.Add(records...)
		again.Merge(reloaded(t, once))
		again = reloaded(t, again)
	}
	if diff := cmp.Diff(once, again); diff != "" {
		t.Error(diff)
	}
}

func reloaded(t *testing.T, p *Profile) *Profile {
	t.Helper()
	p, err := Decode("f", p.Marshal())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAPeakWithNoRunBehindItFallsSlowlyToo(t *testing.T) {
	for _, runs := range [][]*record.Record{nil, {ran(0, 100)}} {
		p := New()
		p.Add(runs...)
		test := p.Tests["t"]
		test.PeakMiB = new(int64(900))
		p.Tests["t"] = test
		p.Add(ran(1, 100))
		if got := brief(p.Tests["t"]); got != "900 MiB x1" {
			t.Errorf("after one run: %s", got)
		}
		p.Add(repeated(2, Window, 100)...)
		if got := brief(p.Tests["t"]); got != "100 MiB x1" {
			t.Errorf("after a window: %s", got)
		}
	}
}

func TestSummaryFigures(t *testing.T) {
	p := New()
	for i, seconds := range []float64{9, 1, 2} {
		r := ran(i, 100, 0)
		r.Seconds, r.CPUSeconds, r.HostMemoryMiB = seconds, seconds/2, int64(10*seconds)
		r.Cards[0].Utilization = &record.Utilization{GPUMean: int(seconds), GPUPeak: 10 * int(seconds), MemoryMean: 3, MemoryPeak: 4}
		r.Cards[1].Utilization = &record.Utilization{GPUMean: 99, GPUPeak: 99} // left by the card's last test
		p.Add(r)
	}
	got := p.Tests["t"]
	got.Runs = nil
	want := Test{
		Machine: Machine{"card", 16000, "570.1", record.ByDevice}, PeakMiB: new(int64(100)), GPUs: 1, Seconds: 2, CPUSeconds: 1,
		HostMemoryMiB: 90, Utilization: &record.Utilization{GPUMean: 2, GPUPeak: 90, MemoryMean: 3, MemoryPeak: 4},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMarshalSortsKeysAndGivesARunOneLine(t *testing.T) {
	p := New()
	p.Add(ran(1, 5), ran(2, 6), changed(ran(1, 7), func(r *record.Record) {
		r.Test, r.Cards[0].Utilization = "a \"b\",\n      {c}", &record.Utilization{}
	}))
	data := p.Marshal()
	sorted, _ := document.Marshal(p)
	var got, want bytes.Buffer
	if json.Compact(&got, data) != nil || json.Compact(&want, sorted) != nil || got.String() != want.String() {
		t.Errorf("got\n%s\nwant the same as\n%s", data, sorted)
	}
	if line := `        {"gpus": 1, "peak_memory_mib": 6, "seconds": 1, "start": "2026-01-01T02:00:00Z"}` + "\n"; !strings.Contains(string(data), line) {
		t.Errorf("%s lacks %s", data, line)
	}
}

func TestDecodeNamesTheLine(t *testing.T) {
	const head = "{\"version\": 1, \"tests\": {\n"
	for text, want := range map[string]string{
		head + `"a": {`: "f:2: malformed or truncated",
		head + "\"a\": {\n\"peak_memory_mib\": -1}}}":        `f:3: test "a": "peak_memory_mib" must be from 0`,
		head + `"a": {"peak_memory_mib": "1GiB"}}}`:          "f:2: ",
		head + `"a": {"runs": [{"gpus": -1}]}}}`:             `f:2: test "a": "runs" holds a run whose "gpus"`,
		head + "\"a\": {},\n\"b\": {\"a\": 1},\n\"a\": {}}}": `f:4: test "a" is listed twice`,
		`{"version": 1}`: `f:1: "tests" is missing`,
		"{\"version\": 1,\n\"kind\": \"rules\",\"tests\": {}}": "f:2: this is a rules file",
		`{"version": 2, "tests": {}}`:                          "f:1: format version 2 is newer",
	} {
		if _, err := Decode("f", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestTooManyTestsAreRefusedBeforeTheRestIsRead(t *testing.T) {
	text := []byte(`{"version": 1, "tests": {`)
	for i := range MaxTests + 1 {
		text = fmt.Appendf(text, `"%d":{},`, i)
	}
	if _, err := Decode("f", append(text, "not JSON"...)); err == nil || !strings.Contains(err.Error(), "at most 250000 tests") {
		t.Errorf("got %v", err)
	}
}

func TestAProfileThatCouldNotBeReadBackIsNotWritten(t *testing.T) {
	p, path := New(), filepath.Join(t.TempDir(), "profile")
	p.Add(changed(ran(0, 100), func(r *record.Record) { r.Seconds = 1e300 }))
	err := p.Save(path)
	if _, missing := os.Stat(path); missing == nil || !strings.Contains(fmt.Sprint(err), `test "t" has an impossible figure: "seconds"`) {
		t.Errorf("got %v", err)
	}
}

func TestDecodePaddle(t *testing.T) {
	p, err := DecodePaddle("f", []byte(`{"a": {"mem_nvidia": 700.2, "time": 1.5}, "b": {"mem_nvidia": 0}, "c": {"time": 2}, "d": {}}`))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"a": "701 MiB x1", "b": "0 MiB x0", "c": "unknown", "d": "unknown"} {
		if test, ok := p.Tests[name]; !ok || brief(test) != want {
			t.Errorf("%s: got %s, want %s", name, brief(test), want)
		}
	}
	if _, err := DecodePaddle("f", []byte("{\"a\": {\n\"mem_nvidia\": -0.5}}")); err == nil || !strings.HasPrefix(err.Error(), `f:2: test "a": "mem_nvidia"`) {
		t.Errorf("got %v", err)
	}
}
