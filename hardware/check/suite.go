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
	s.compareSharing(ctx, lines, s.patience())
}

// compareSharing takes a command file through a new user's first steps: a run with no rules, which
// is one test at a time and writes a profile; the ruler; and a run with the rules.
func (s *session) compareSharing(ctx context.Context, lines []string, timeout time.Duration, settings ...string) {
	commands, profile, rules := s.name+".txt", s.output(s.name+"_profile.json"), s.name+"_rules.json"
	if !s.write(commands, lines) {
		return
	}
	_ = os.Remove(profile) // The runner would add to an older one.
	runner := slices.Concat(settings, []string{"gpuci-runner", "--commands", commands, "--timeout", timeout.String()})
	first, cancel := withShare(ctx, 0.8)
	defer cancel()
	alone := s.runSuite(first, "one at a time", slices.Concat(runner, []string{"--jobs", "1", "--profile", profile}))
	if alone == nil {
		return
	}
	var shared *report.Run
	if s.succeeded(s.quick(ctx, "gpuci-ruler", "--profile", profile, "--format", "json", "--output", rules)) {
		shared = s.runSuite(ctx, "shared", slices.Concat(runner, []string{"--rules", rules, "--html", s.output(s.name + ".html")}))
	}
	s.describeRuns(alone, shared)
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

func (s *session) describeRuns(alone, shared *report.Run) {
	s.headline = fmt.Sprintf("%s: %.1f s one at a time", phrase.Plural(len(alone.Tests), "test"), alone.Seconds)
	totals := [][]string{{"Run", "Wall time, s", "In tests, s", "Passed", "Skipped", "Failed", "Retried alone"}, totalsOf("one at a time", alone)}
	together := map[string]report.Result{}
	if shared != nil {
		s.headline += fmt.Sprintf(", %.1f s shared", shared.Seconds)
		totals = append(totals, totalsOf("shared", shared))
		for _, test := range shared.Tests {
			together[test.Name] = test
		}
	}
	if alone.Stopped != "" || shared != nil && shared.Stopped != "" {
		s.headline = "stopped early, so the wall times do not compare"
	}
	s.paragraph("Both runs are by gpuci-runner. The first has --jobs 1 and no rules, and its measurements make the second's rules.")
	s.table(totals)
	rows := [][]string{{"Test", "Peak alone, MiB", "Group", "One at a time", "Shared", "Last line of output"}}
	for _, test := range alone.Tests {
		peak, group, other := "unknown", "", together[test.Name]
		if len(test.Records) > 0 {
			if mib, known := test.Records[0].PeakMiB(); known {
				peak = fmt.Sprint(mib)
			}
		}
		if len(other.Records) > 0 {
			group = string(other.Records[0].Group)
		}
		rows = append(rows, []string{test.Name, peak, group, verdictOf(test), verdictOf(other), lastLines(tail(test.Log), 1)})
	}
	s.table(rows)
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
