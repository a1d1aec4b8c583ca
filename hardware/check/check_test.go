package check

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

func options(t *testing.T) Options {
	return Options{Root: t.TempDir(), Output: t.TempDir(), Limit: time.Hour, Progress: io.Discard}
}

func shell(name string, share time.Duration, script string) step {
	return step{name, name, share, func(ctx context.Context, s *session) {
		s.report.cards = []card{{Name: "A card"}}
		r := s.run(ctx, "OUTPUT="+s.Output, "sh", "-c", script)
		s.succeeded(r)
		s.code(r.stdout)
	}}
}

func outcomes(r *Report) (all []outcome) {
	for _, s := range r.sections {
		all = append(all, s.outcome)
	}
	return all
}

func read(t *testing.T, folder, name string) string {
	text, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNoStepStopsTheOthers(t *testing.T) {
	t.Parallel()
	o := options(t)
	report, err := runSteps(t.Context(), o, []step{
		shell("hangs", time.Second, "trap '' TERM; sleep 9999"),
		shell("fails", time.Hour/4, "echo half done; echo no luck >&2; exit 7"),
		{"crashes", "", time.Hour / 4, func(context.Context, *session) { panic("a bug") }},
		{"is missing", "", time.Hour / 4, func(ctx context.Context, s *session) { s.succeeded(s.run(ctx, "no-such-program")) }},
		shell("works", time.Hour/4, "echo all done"),
	})
	equal(t, err, nil)
	equal(t, outcomes(report), []outcome{incomplete, failed, failed, failed, passed})
	equal(t, report.Status(), exit.No)
	testenv.WantText(t, read(t, o.Output, ReportFile), "- hangs: ", "- fails: sh ended with exit status 7: no luck",
		"    half done\n", "crashed: a bug", `cannot run "no-such-program"`, "    all done\n")
	testenv.WantText(t, read(t, o.Output, LogFile), "half done\nno luck\n[exit status 7, ")
}

func TestAStepLeavesNoProcess(t *testing.T) {
	o := options(t)
	if _, err := runSteps(t.Context(), o, []step{shell("leaks", 1, `setsid sleep 9999 & echo $! >"$OUTPUT/pid"`)}); err != nil {
		t.Fatal(err)
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(read(t, o.Output, "pid")))
	if stat, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "stat")); len(stat) > 0 && !strings.Contains(string(stat), ") Z ") {
		t.Errorf("left %s (%v)", stat, syscall.Kill(pid, syscall.SIGKILL))
	}
}

func TestTheReportIsOnDiskDuringAStep(t *testing.T) {
	o := options(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	report, err := runSteps(ctx, o, []step{
		shell("first", 1, "echo a finding"),
		{"second", "", 1, func(ctx context.Context, s *session) {
			testenv.WantText(t, read(t, o.Output, ReportFile), "a finding", "| second | INCOMPLETE", "| third  | NOT RUN")
			interrupt()
			s.succeeded(s.run(ctx, "true"))
		}},
		shell("third", 1, "true"),
	})
	equal(t, err, nil)
	equal(t, outcomes(report), []outcome{passed, incomplete, notRun})
	equal(t, report.Status(), exit.NoAnswer)
}

func TestBadOptions(t *testing.T) {
	used := options(t)
	if err := os.WriteFile(filepath.Join(used.Output, ReportFile), []byte("dear"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*Options){
		`"benhc" is unknown`:     func(o *Options) { o.Only = []string{" suite", "benhc"} },
		"--time-limit":           func(o *Options) { o.Limit = 0 },
		"--output needs":         func(o *Options) { o.Output = "" },
		"not a directory":        func(o *Options) { o.Output = filepath.Join(used.Output, ReportFile, "below") },
		"holds a report already": func(o *Options) { o.Output = used.Output },
	} {
		o := options(t)
		change(&o)
		if _, err := Run(t.Context(), o); exit.StatusOf(err) != exit.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a usage error with %q", err, want)
		}
	}
	equal(t, read(t, used.Output, ReportFile), "dear")
}

func TestPeaksAreJudged(t *testing.T) {
	cases := []knownCase{{name: "context", contexts: 1}, {name: "tree", contexts: 3, mib: 768}}
	for _, c := range []struct {
		tree     reading
		mustKnow bool
		want     []string
	}{
		{reading{mib: 2268 + 96, cards: 1}, true, nil},
		{reading{mib: 756, cards: 1, method: record.ByProcess}, false, []string{`"tree" measured 756 MiB by process, not 2268`}},
		{reading{mib: 2268, cards: 8}, true, []string{`"tree" used one card, and was seen on 8`}},
		{reading{unknown: "hidden"}, false, nil},
		{reading{unknown: "hidden"}, true, []string{`the peak of "tree" is unknown: hidden`}},
	} {
		s := &session{section: &section{}}
		s.comparePeaks(cases, map[string]reading{"context": {mib: 500, cards: 1}, "tree": c.tree}, c.mustKnow)
		equal(t, s.problems, c.want)
	}
}

func TestTextStaysText(t *testing.T) {
	var p page
	p.table([][]string{{"Name", "Notes"}, {"a|b\nc", "<b>*ü*</b>"}})
	p.code("```\n# not a heading\n")
	equal(t, p.text.String(), `| Name   | Notes          |
|--------|----------------|
| a\|b c | \<b>\*ü\*\</b> |

    `+"```"+`
    # not a heading

`)
}
