package profiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/collect"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// BazelSource measures tests where they normally run: inside `bazel test`, under the wrapper, in
// the sandbox or on a remote worker. The records come back as undeclared outputs.
type BazelSource struct {
	Client   bazel.Client
	Patterns []string
	Flags    []string // for `bazel test`
	Wrapper  []string // the words that start the wrapper; the first is a label or an absolute path
	// Cards is the number of cards that tests run on, FirstCards what a first run asks for, and
	// Jobs a cap on the tests that run at once. Each may be 0.
	Cards, FirstCards, Jobs int
}

// Tests implements Source.
func (s *BazelSource) Tests(ctx context.Context) ([]Test, error) {
	// The flags are those of the first round, so that Bazel keeps its analysis.
	labels, err := s.Client.List(ctx, s.flags(batch{s.FirstCards, 1}), s.Patterns)
	if err == nil && len(labels) == 0 {
		err = errors.New("no tests match")
	}
	if err != nil && ctx.Err() == nil {
		return nil, exit.Usagef("--bazel %s: %w", strings.Join(s.Patterns, " "), err)
	}
	tests := make([]Test, len(labels))
	for i, label := range labels {
		tests[i].Name = label
	}
	return tests, err
}

// Batches implements Source.
func (*BazelSource) Batches() bool { return true }

// batch is what the tests of one Bazel command have in common.
type batch struct{ cards, runs int }

// Run implements Source.
func (s *BazelSource) Run(ctx context.Context, jobs []Job, observer Observer) error {
	batches := map[batch][]string{}
	for _, job := range jobs {
		key := batch{job.Cards, job.Runs}
		batches[key] = append(batches[key], job.Name)
	}
	for _, key := range slices.SortedFunc(maps.Keys(batches), func(a, b batch) int { return cmp.Or(a.cards-b.cards, a.runs-b.runs) }) {
		err := s.Client.Test(ctx, s.flags(key), batches[key], func(label string, runs []bazel.Run) error {
			results, err := resultsOf(label, runs)
			for _, result := range results {
				observer.Finished(result)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *BazelSource) flags(b batch) []string {
	cards, atOnce := "all", 1
	if b.cards > 0 {
		cards, atOnce = strconv.Itoa(b.cards), max(1, s.Cards/b.cards)
	}
	if s.Jobs > 0 && (s.Jobs < atOnce || s.Cards == 0) {
		atOnce = s.Jobs
	}
	words := slices.Concat(s.Wrapper, []string{"--settle", "--group", "exclusive", "--gpus", cards, "--"})
	// Bazel 7 would fail each test that leaves a record, on a machine with no zip program.
	flags := slices.Concat([]string{"--nozip_undeclared_test_outputs"}, s.Flags, []string{
		"--run_under=" + bazel.Quote(words...),
		// The records must go to the undeclared outputs, and those must come back.
		"--test_env=GPUCI_RECORD_DIR=", "--remote_download_outputs=toplevel",
		fmt.Sprint("--runs_per_test=", b.runs),
		// This flag makes Bazel ignore the resource tags, which is right only here: they stand for the
		// old rules. It also starts no test that would spend its timeout waiting for a card.
		fmt.Sprint("--local_test_jobs=", atOnce),
	})
	if s.Cards == 0 && s.Jobs > 0 {
		flags = append(flags, fmt.Sprint("--jobs=", s.Jobs)) // the only limit that holds under remote execution
	}
	return flags
}

// RunHere makes this program, started with a subcommand, the wrapper on this machine's cards.
func (s *BazelSource) RunHere(cards int, subcommand string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	s.Wrapper, s.Cards = []string{program, subcommand}, cards
	s.Flags, err = bazel.SandboxFlags(program)
	return err
}

// resultsOf joins the shards of each of a test's runs.
func resultsOf(label string, runs []bazel.Run) ([]report.Result, error) {
	var results []report.Result
	slices.SortFunc(runs, func(a, b bazel.Run) int { return cmp.Or(a.Number-b.Number, a.Shard-b.Shard) })
	for i, run := range runs {
		if i == 0 || run.Number != runs[i-1].Number {
			results = append(results, report.Result{Name: label, Verdict: suite.Skipped, Reason: "every case was skipped"})
		}
		r, err := recordOf(label, run)
		if err != nil {
			return nil, err
		}
		addShard(&results[len(results)-1], run, r)
	}
	return results, nil
}

// addShard lets a failure outweigh a pass, and a pass a skip.
func addShard(result *report.Result, run bazel.Run, r record.Record) {
	result.Records = append(result.Records, r)
	switch {
	case result.Verdict.Failure():
	case run.Status == "TIMEOUT":
		result.Verdict, result.Reason, result.Log = suite.TimedOut, "timed out", run.Log
	case run.Status != "PASSED":
		r.Passed = false
		result.Verdict, result.Reason, result.Log = suite.Failed, profile.FailureOf(&r), run.Log
	case !run.Skipped():
		result.Verdict, result.Reason = suite.Passed, ""
	}
}

func recordOf(label string, run bazel.Run) (record.Record, error) {
	records, err := collect.Outputs(run.Outputs)
	if err != nil {
		return record.Record{}, err
	}
	var r record.Record
	switch {
	case len(records) > 0:
		// A wrapper inside the test leaves a record too, but starts later.
		r = *records[0]
	case run.Status == "TIMEOUT": // the wrapper was killed along with the test
		r = record.Record{Group: record.Exclusive, Method: record.Unmeasured, Start: run.Start, Seconds: run.Duration.Seconds()}
	default:
		return r, fmt.Errorf("%s left no measurement (Bazel says %s): the wrapper did not start, found no GPU, or waited too long for one; "+
			"remote workers need --wrapper, and may need --jobs%s", label, run.Status, lastLines(run.Log))
	}
	r.TimedOut, r.Interrupted = run.Status == "TIMEOUT", false
	return r, nil
}

func lastLines(log string) string {
	const limit = 1000
	data, err := os.ReadFile(log)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("; %s ends:\n%s", log, strings.TrimSpace(string(data[max(0, len(data)-limit):])))
}
