package check

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func checkSuite(ctx context.Context, s *session) {
	text, err := os.ReadFile(filepath.Join(s.Root, "suite.txt"))
	if !s.noError(err) {
		return
	}
	var lines []string
	for group := range slices.Chunk(strings.Split(strings.TrimSpace(string(text)), "\n"), pick(s, 1, 5)) {
		lines = append(lines, group[len(group)-1])
	}
	if s.write("suite.txt", lines) {
		s.compareSharing(ctx, s.commandLimit(), "gpuci", "test", "--commands", "suite.txt")
	}
}

// The three runs of a suite.
const (
	serialRun = "one at a time"
	firstRun  = "first run"
	secondRun = "second run"
)

// compareSharing runs a `gpuci test` command three times: one at a time, then with an
// empty cache, then with what that run learnt. It returns the run one at a time, or nil if it left no
// results.
func (s *session) compareSharing(ctx context.Context, timeout time.Duration, command ...string) *report.Run {
	test := func(ctx context.Context, how, cache string, more ...string) *report.Run {
		return s.runSuite(ctx, how, slices.Concat(command, []string{"--timeout", timeout.String(), "--cache", s.name + cache}, more))
	}
	limited, cancel := withShare(ctx, 0.6)
	defer cancel()
	runs := map[string]*report.Run{serialRun: test(limited, serialRun, "-serial-cache", "--jobs", "1")}
	if runs[serialRun] == nil {
		return nil
	}
	runs[firstRun] = test(ctx, firstRun, "-cache", "--html", s.output(s.name+"_first.html"))
	runs[secondRun] = test(ctx, secondRun, "-cache", "--html", s.output(s.name+"_second.html"))
	s.describeRuns(runs)
	return runs[serialRun]
}

// runSuite returns nil if the runner left no results.
func (s *session) runSuite(ctx context.Context, how string, runner []string) *report.Run {
	folder := filepath.Join(s.scratch, s.name+" "+how)
	r := s.run(ctx, append(runner, "--output-dir", folder)...)
	run, err := report.Load(filepath.Join(folder, "results.json"))
	if err != nil {
		if s.succeeded(r) {
			s.fail("%v", err)
		}
		return nil
	}
	run.Seconds = r.took.Seconds() // The results leave out the time that pytest takes to start and collect.
	for i := range run.Tests {
		switch test := &run.Tests[i]; {
		case test.Verdict == suite.Passed && strings.HasPrefix(tail(test.Log), "SKIPPED"):
			test.Verdict = suite.Skipped // A command file has no status for a skip.
		case test.Verdict == suite.Failed && r.stopped() && strings.HasSuffix(test.Reason, "SIGTERM"):
			test.Verdict = suite.Canceled // The signal that stopped the runner reached the test first.
		}
	}
	if r.stopped() || len(run.Failures()) == 0 {
		s.succeeded(r)
	}
	for _, test := range run.Failures() {
		s.fail("%s, %s: %s", test.Name, how, strings.TrimSuffix(test.Reason+": "+lastLines(tail(test.Log), 1), ": "))
		s.logf("The end of %s, %s:\n%s\n\n", test.Name, how, lastLines(tail(test.Log), 50))
	}
	return run
}

// describeRuns adds the runs' totals and a row for each test. Sharing must change no test's verdict.
func (s *session) describeRuns(runs map[string]*report.Run) {
	totals := [][]string{{"Run", "Wall time, s", "In tests, s", "Passed", "Skipped", "Failed", "Retried alone"}}
	var times []string
	stopped := false
	for _, how := range []string{serialRun, firstRun, secondRun} {
		if run := runs[how]; run != nil {
			totals = append(totals, totalsOf(how, run))
			times = append(times, fmt.Sprintf("%s %.1f s", how, run.Seconds))
			stopped = stopped || run.Stopped != ""
		}
	}
	s.headline = phrase.Plural(len(runs[serialRun].Tests), "test") + ": " + strings.Join(times, ", ")
	if stopped {
		s.headline = "stopped early, so the wall times do not compare"
	}
	s.paragraph("All runs are by gpuci test. The first run has an empty cache, and the second has what the first learnt.")
	s.table(totals)
	rows := [][]string{{"Test", "Peak alone, MiB", "Group learnt", "One at a time", "First run", "Second run", "Last line of output"}}
	for _, alone := range runs[serialRun].Tests {
		first, second := resultOf(runs[firstRun], alone.Name), resultOf(runs[secondRun], alone.Name)
		if !stopped && len(times) == len(runs) && (first.Verdict != alone.Verdict || second.Verdict != alone.Verdict) {
			s.fail("%s: %s one at a time, but %q in the first run and %q in the second", alone.Name, alone.Verdict, first.Verdict, second.Verdict)
		}
		group := ""
		if len(second.Records) > 0 {
			group = string(second.Records[0].Group)
		}
		rows = append(rows, []string{alone.Name, peakOf(alone), group, verdictOf(alone), verdictOf(first), verdictOf(second), lastLines(tail(alone.Log), 1)})
	}
	s.table(rows)
}

// resultOf returns an empty result if the run, which may be nil, has no such test.
func resultOf(run *report.Run, name string) report.Result {
	if run != nil {
		if i := slices.IndexFunc(run.Tests, func(test report.Result) bool { return test.Name == name }); i >= 0 {
			return run.Tests[i]
		}
	}
	return report.Result{}
}

func peakOf(test report.Result) string {
	if len(test.Records) > 0 {
		if mib, known := test.Records[0].PeakMiB(); known {
			return fmt.Sprint(mib)
		}
	}
	return "unknown"
}

func totalsOf(how string, run *report.Run) []string {
	seconds, retried := 0.0, 0
	for _, test := range run.Tests {
		seconds += test.Seconds()
		retried += max(0, len(test.Records)-1)
	}
	return []string{
		how, fmt.Sprintf("%.1f", run.Seconds), fmt.Sprintf("%.1f", seconds),
		fmt.Sprint(run.Count(suite.Passed)), fmt.Sprint(run.Count(suite.Skipped)), fmt.Sprint(len(run.Failures())), fmt.Sprint(retried),
	}
}

func verdictOf(test report.Result) string {
	if len(test.Records) == 0 {
		return string(test.Verdict)
	}
	return fmt.Sprintf("%s in %.1f s", test.Verdict, test.Seconds())
}
