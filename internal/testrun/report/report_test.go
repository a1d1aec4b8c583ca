package report

import (
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const hostile = `<script>alert("x")</script> ]]> & 'q' {{.}}`

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// ran is a passing shared run on a card of 1000 MiB.
func ran(name string, start, seconds float64, budget, peak int64) *record.Record {
	return &record.Record{
		Test: name, Attempt: 1, Group: record.Shared, BudgetMiB: budget, Method: record.ByProcess, Passed: true,
		Start: noon.Add(span(start)), Seconds: seconds,
		Cards: []record.Card{{Card: inventory.Card{UUID: "GPU-a", Name: "Card " + hostile, CapacityMiB: 1000}, Touched: true, PeakMiB: &peak}},
	}
}

func sampleRun(t *testing.T) *Run {
	t.Helper()
	void, again, bad, skipped := ran("victim", 0, 1, 400, 300), ran("victim", 2, 1, 0, 300), ran(hostile, 0, 2, 500, 700), ran("skip", 3, 1, 100, 0)
	void.Passed, void.Retried, void.OutOfMemory = false, true, "its card was seen full"
	again.Attempt, again.Group, again.WaitSeconds = 2, record.Exclusive, 1
	bad.Passed, bad.ExitCode, skipped.Skipped = false, 3, true
	run := FromRecords([]*record.Record{again, skipped, void, bad, ran("cached", -9000, 1, 100, 50)}, time.Minute)
	run.Source, run.Tests[1].Log = hostile, filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(run.Tests[1].Log, []byte(strings.Repeat("x", 50000)+"\x1b[31m\x00\xff"+hostile), 0o666); err != nil {
		t.Fatal(err)
	}
	return run
}

func TestFromRecords(t *testing.T) {
	run := sampleRun(t)
	var got []string
	for _, test := range run.Tests {
		got = append(got, fmt.Sprint(test.Name, " ", test.Verdict, " ", len(test.Records)))
	}
	if diff := cmp.Diff([]string{"victim passed 2", hostile + " failed 1", "skip skipped 1"}, got); diff != "" {
		t.Errorf("tests (-want +got):\n%s", diff)
	}
	if run.Seconds != 4 || run.SerialSeconds != 5 || run.Limits[0] != (Limit{Resource: schedule.GPUMemory, Seconds: 2.5}) {
		t.Errorf("took %v s with the estimate %+v", run.Seconds, run.Estimate)
	}
	testenv.WantText(t, strings.Join(run.Warnings, "\n"), "1 record from before a pause")
}

func TestResultsSurviveTheirFile(t *testing.T) {
	run, path := sampleRun(t), filepath.Join(t.TempDir(), "results.json")
	if err := document.WriteJSON(path, run); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(path)
	if diff := cmp.Diff(run, loaded); err != nil || diff != "" {
		t.Errorf("%v (-saved +loaded):\n%s", err, diff)
	}
}

func TestJUnitKeepsNamesAndOutputAsText(t *testing.T) {
	run := sampleRun(t)
	run.Tests = append(run.Tests, Result{Name: "two\nlines", Verdict: suite.Canceled})
	text, err := run.JUnit()
	if err != nil {
		t.Fatal(err)
	}
	var parsed junitSuites
	if err := xml.Unmarshal(text, &parsed); err != nil {
		t.Fatal(err)
	}
	s := parsed.Suite
	if s.Tests != 4 || s.Failures != 1 || s.Errors != 1 || s.Skipped != 1 || s.Cases[1].Name != hostile || s.Cases[3].Name != "two\nlines" {
		t.Fatalf("read back %.2000s", text)
	}
	testenv.WantText(t, s.Cases[1].Failure.Output, "earlier bytes are in", "x\ufffd\ufffd"+hostile)
	testenv.WantText(t, s.Cases[0].SystemErr, "run again alone")
}

func TestHTMLIsSelfContainedAndKeepsNamesAsText(t *testing.T) {
	text, err := sampleRun(t).HTML()
	if err != nil {
		t.Fatal(err)
	}
	html := string(text)
	if strings.Count(html, "<script") != 1 || strings.Contains(html, "ZgotmplZ") {
		t.Error("a user's text became markup, or the template refused a value")
	}
	if outside := regexp.MustCompile(`src=|url\(|@import|href="[^#d]`).FindString(html); outside != "" {
		t.Errorf("the page loads something: %s", outside)
	}
	testenv.WantText(t, html, "&lt;script&gt;alert(&#34;x&#34;)", "Limited by GPU memory", "over its budget of 500MiB",
		`class="shared failed over"`, `class="shared retried"`, `class="wait"`,
		// The victim lies on the larger test for the first of four seconds, and fills 300 of 400 MiB.
		"left:0%;width:25%;bottom:50%;height:40%;--used:75%")
}

func TestPlannedTestsThatTouchDoNotOverfillTheCard(t *testing.T) {
	p := NewPrediction(Machine{Cards: []inventory.Card{{CapacityMiB: 1000}}})
	p.Seconds, p.Tests = 1, []Planned{
		{Name: "a", Group: record.Exclusive, Cards: []int{0}, StartSeconds: 0.1, Seconds: 0.2},
		{Name: "b", Group: record.Exclusive, Cards: []int{0}, StartSeconds: 0.3, Seconds: 0.7},
	}
	text, err := p.HTML()
	if err != nil {
		t.Fatal(err)
	}
	testenv.WantText(t, string(text), "left:30%;width:70%;bottom:0%;height:100%")
}

func TestStackNeverOverlapsNorOverflows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	tasks := make([]schedule.Task, 300)
	for i := range tasks {
		tasks[i] = schedule.Task{Seconds: 0.1 + random.Float64(), Cards: 1, MemoryMiB: 1 + random.Int64N(400)}
	}
	var blocks []*block
	for i, slot := range schedule.New(tasks, schedule.Machine{Cards: []schedule.Capacity{{MemoryMiB: 1000}}, Jobs: 32}).Slots {
		blocks = append(blocks, &block{start: slot.Start, end: slot.End, amount: tasks[i].MemoryMiB})
	}
	if top := stack(blocks, 1000); top != 1000 {
		t.Errorf("blocks that fit the card reach %d", top)
	}
	for _, at := range blocks {
		var taken [1000]bool
		for _, b := range blocks {
			left := b.amount
			for _, p := range b.pieces {
				for height := p.low; height < p.high && b.start <= at.start && at.start < b.end; height++ {
					if taken[height] {
						t.Fatalf("two blocks at height %d at %v s", height, at.start)
					}
					taken[height] = true
				}
				left -= p.size()
			}
			if left != 0 {
				t.Fatalf("pieces %v do not add up to %d", b.pieces, b.amount)
			}
		}
	}
	if top := stack([]*block{{end: 1, amount: 700}, {end: 1, amount: 600}}, 1000); top != 1300 {
		t.Errorf("blocks that overfill the card reach %d, want 1300", top)
	}
}

func TestProgress(t *testing.T) {
	var lines, failures strings.Builder
	p := NewProgress(&lines, &failures, 10)
	p.stop()
	p.Started("slow\x1b[2J")
	p.Started(hostile)
	p.Finished(sampleRun(t).Tests[1])
	p.tick(p.began.Add(remindAfter / 2))
	p.tick(p.lastLine.Add(remindAfter))
	if want := "[ 1/10] FAIL       2.00s  " + hostile + ": exit status 3\n1m0s  1/10 done, 1 failed, 1 running: \"slow\\x1b[2J\"\n"; lines.String() != want {
		t.Errorf("plain lines are %q, want %q", &lines, want)
	}
	testenv.WantText(t, failures.String(), "--- output of", hostile+"\n--- end of")

	lines.Reset()
	p.width = func() int { return 20 }
	p.tick(p.began)
	p.Note("news")
	if want := eraseLine + "\x1b[?7l0s  1/10 done, 1...\x1b[?7h" + eraseLine + "news\n"; lines.String() != want {
		t.Errorf("a terminal gets %q, want %q", &lines, want)
	}
}

func TestBoundOfRecordsIsNotAboveTheirWallTime(t *testing.T) {
	for name, change := range map[string]func(r *record.Record, i int){
		"new tests in a pool": func(r *record.Record, _ int) { r.Group, r.BudgetMiB, r.Pooled = record.Exclusive, 0, true },
		"a budget for each card": func(r *record.Record, i int) {
			r.Cards = append(r.Cards, r.Cards[0])
			r.Cards[1].UUID = "GPU-b"
			r.Cards[i].BudgetMiB, r.Cards[1-i].BudgetMiB = 800, 100
		},
	} {
		together := []*record.Record{ran("a", 0, 10, 800, 100), ran("b", 0, 10, 800, 100)}
		for i, r := range together {
			change(r, i)
		}
		if run := FromRecords(together, time.Minute); run.LowerBoundSeconds != 10 {
			t.Errorf("%s: a run of 10 s has the limits %+v", name, run.Limits)
		}
	}
}

func TestOnlyTheAttemptThatFailedIsDrawnAsFailed(t *testing.T) {
	first, second := ran("a", 0, 1, 400, 300), ran("a", 1, 1, 400, 300)
	second.Passed = false
	run := FromRecords([]*record.Record{second}, time.Minute)
	run.Start, run.Tests[0].Records = noon, []record.Record{*first, *second}
	page, err := run.HTML()
	if failed := strings.Count(string(page), `class="shared failed"`); err != nil || failed != 1 {
		t.Errorf("%d attempts are drawn as failed: %v", failed, err)
	}
}
