package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/bazel/checkin"
	"github.com/gpuci/gpuci/internal/testrun/bazel/lookup"
	"github.com/gpuci/gpuci/internal/testrun/filelock"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// ErrNoTests says that a command selects no test.
var ErrNoTests = errors.New("no tests were selected")

// Command is one `bazel test`, and what the gate needs to run it.
type Command struct {
	Client bazel.Client
	Survey *bazel.Survey
	Name   string // For reports.
	// Keep, if set, selects among the survey's tests.
	Keep func(*suite.Test) bool
	// Wrapper is the words that start the wrapper, unless the project has a --run_under that does.
	// Settings are NAME=VALUE for a wrapper that goes through the ledger by itself.
	Wrapper, Settings []string
	Disabled          bool // gpuci is turned off, and Bazel runs as it is.
	DryRun            bool
	Notice            func(string)
}

// Ending is what became of a command.
type Ending struct {
	Run *report.Run // Nil for a dry run, or if no test started.
	// Status is the exit status of the main Bazel command, or 0 if all that went wrong there is in Run,
	// which has the final word on a failed test.
	Status int
}

// session is a Command under way.
type session struct {
	Command
	engine   *runner.Engine
	gate     *gate
	plan     plan
	flags    []string // For every Bazel command.
	filtered bool     // The tests run only some of their cases.
	closers  []func()
	// Whether Bazel has reported failures that the engine took, and others: those of a target that it
	// ran in a second configuration, for one.
	failuresTaken, failuresLeft bool
	failureStands               atomic.Bool // The engine has given a failure as a final verdict.
	broken                      error       // Why a package does not load, if the main command will not meet it.
}

// Run runs the command under the engine. Its error is that of runner.Engine.Run.
func Run(ctx context.Context, engine *runner.Engine, command Command) (Ending, error) {
	s := &session{Command: command, engine: engine, flags: command.Survey.Flags, plan: planFor(command.Survey.Options)}
	s.plan.remote = s.plan.remote || s.Disabled
	s.filtered = s.Survey.Options.On("test_filter") || bazel.Options(s.flags).On("test_arg")
	front := runner.Suite{Name: s.Name, Complete: !s.filtered, Selected: true, Quiet: true, Summary: true, Note: s.Notice}
	var labels []string
	var err error
	if front.Tests, labels, err = s.selectTests(); err != nil {
		return Ending{}, err
	}
	if s.DryRun {
		_, err := engine.Run(ctx, front)
		return Ending{}, err
	}
	s.gate = newGate(engine.Host, labels, runtime.GOMAXPROCS(0))
	s.gate.noGPU, s.gate.notice, s.gate.confirm = len(engine.Cards) == 0, s.Notice, s.confirm
	defer s.close()
	gateFlags, err := s.open(ctx, labels)
	if err != nil {
		return Ending{}, err
	}
	front.Starter, front.Arrivals = s.gate, s.gate.feed.out
	return s.run(ctx, front, labels, gateFlags)
}

func (s *session) selectTests() (tests []suite.Test, labels []string, err error) {
	for _, label := range s.Survey.Tests {
		if test := (suite.Test{Name: label}); s.Keep == nil || s.Keep(&test) {
			tests = append(tests, test)
		}
	}
	if len(tests) == 0 {
		return nil, nil, exit.Usagef("%s: %w", s.Name, ErrNoTests)
	}
	tests, err = s.engine.Select(tests)
	for i := range tests {
		labels = append(labels, tests[i].Name)
	}
	return tests, labels, err
}

// open starts the gate's two servers, and returns the flags that only the main command gets.
func (s *session) open(ctx context.Context, labels []string) ([]string, error) {
	if s.plan.remote {
		if !s.Disabled {
			s.Notice("The tests run remotely, so the gate steps aside and leaves their order to Bazel.")
		}
		return nil, nil
	}
	added, err := wrapperFlags(s.Survey, s.Wrapper, s.Settings)
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	s.flags = slices.Concat(s.flags, added)
	for _, setting := range unsharedSettings(s.Survey.Options) {
		s.Notice("warning: only the tests get --test_env=" + setting + ". The gate chooses their cards, so set it in gpuci's environment too.")
	}
	var flags []string
	if err = s.openCheckIn(ctx, labels); err == nil && s.plan.aside == "" {
		flags, err = s.openLookup(len(labels))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		s.plan.aside = err.Error()
	}
	if s.plan.aside != "" {
		s.Notice("The gate steps aside: " + s.plan.aside + ". Tests wait for their cards in the wrapper, and that counts against their timeouts.")
	}
	return flags, nil
}

func (s *session) openCheckIn(ctx context.Context, labels []string) error {
	if !filepath.IsAbs(s.Survey.OutputBase) {
		return errors.New("the output base is unknown")
	}
	folder := filepath.Join(s.Survey.OutputBase, checkin.FolderName)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	release, err := s.lock(ctx, folder)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, release)
	learnt := rules.New()
	for _, label := range labels {
		if known := s.engine.Known(label); known.Measured {
			learnt.Tests[label] = known.Rule
		}
	}
	if err := document.WriteJSON(filepath.Join(folder, checkin.RulesName), learnt); err != nil {
		return err
	}
	listener, err := checkin.Listen(folder)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = listener.Close(); checkin.Remove(folder) })
	go s.gate.serve(listener)
	return nil
}

// lock waits for any other gate in the folder: Bazel runs one command at a time in an output base, and so
// does the gate.
func (s *session) lock(ctx context.Context, folder string) (release func(), err error) {
	for first := true; ctx.Err() == nil; first = false {
		if release, err = filelock.Acquire(folder, 200*time.Millisecond); !errors.Is(err, filelock.ErrHeld) {
			return release, err
		}
		if first {
			s.Notice("Waiting for another gpuci command in this workspace to end.")
		}
	}
	return nil, ctx.Err()
}

func (s *session) openLookup(tests int) ([]string, error) {
	// Only this user may enter the folder, and so reach the project's cache through it.
	folder, err := os.MkdirTemp("", "gpuci-")
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() { _ = os.RemoveAll(folder) })
	socket := filepath.Join(folder, "cache")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	server, err := lookup.Serve(listener, s.plan.upstream, s.gate.hold)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.closers = append(s.closers, server.Close)
	return s.plan.lookupFlags(s.Survey.Options, socket, tests, s.engine.Jobs()), nil
}

func (s *session) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

// run runs the main Bazel command beside the engine.
func (s *session) run(ctx context.Context, front runner.Suite, labels, gateFlags []string) (Ending, error) {
	flags, patterns := slices.Concat(s.flags, gateFlags), s.Survey.Patterns
	if len(labels) < len(s.Survey.Tests) {
		s.broken = s.findBrokenPackage(ctx)
		flags, patterns = append(flags, "--skip_incompatible_explicit_targets"), bazel.Patterns(labels)
	}
	client := s.Client
	client.KeepEvents = s.Survey.Options.Value("build_event_json_file")
	running, interrupt := context.WithCancel(ctx)
	defer interrupt()
	var bazelErr error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer s.gate.feed.close()
		bazelErr = s.resume(running, flags, patterns, client.Execute(running, flags, patterns, s.report))
	}()
	stopped := make(chan struct{})
	defer close(stopped)
	go s.gate.feed.run(stopped)
	// The engine lets running tests end, so if it stops early it needs Bazel to end them.
	front.Finished = func(_ int, result report.Result) {
		if result.Verdict.Failure() {
			s.failureStands.Store(true)
		}
		if result.Verdict == suite.Canceled && !isClosed(s.gate.tests[result.Name].ended) {
			interrupt()
		}
	}
	run, err := s.engine.Run(ctx, front)
	interrupt()
	<-ended
	status := bazel.StatusOf(bazelErr)
	switch {
	case errors.Is(bazelErr, context.Canceled):
		status = bazel.Interrupted
	case status == bazel.TestsFailed && s.failuresTaken && !s.failuresLeft:
		status = 0
	case status < 0:
		err = cmp.Or(err, bazelErr)
	}
	if s.broken != nil && status == 0 {
		s.Notice("Some tests may be missing, because not every package loads: " + s.broken.Error())
		status = bazel.BuildFailed
	}
	return Ending{Run: run, Status: status}, err
}

// findBrokenPackage is for a main command that names only some of the tests. With --keep_going the survey
// passes over a package that does not load, and such a command would then succeed without its tests.
func (s *session) findBrokenPackage(ctx context.Context) error {
	if !s.Survey.Options.On("keep_going") {
		return nil
	}
	strict := []string{"--nokeep_going", "--target_pattern_file=", "--"}
	_, err := bazel.Client{Command: s.Client.Command}.Survey(ctx, slices.Concat(s.Survey.Flags, strict, s.Survey.Patterns))
	return err
}

func (s *session) report(result bazel.Result) {
	t, outcome := s.gate.tests[result.Label], outcomeOf(result, s.filtered)
	if outcome.Verdict == suite.Canceled && s.failsFast() {
		return // It may yet run, if Bazel is resumed.
	}
	outcome.Final = outcome.Final || s.plan.remote
	taken := t != nil && s.gate.conclude(t, outcome)
	if outcome.Verdict.Failure() {
		s.failuresTaken, s.failuresLeft = s.failuresTaken || taken, s.failuresLeft || !taken
	}
}

// executeAgain runs a Bazel command after the main one.
func (s *session) executeAgain(ctx context.Context, flags, patterns []string, finished func(bazel.Result)) error {
	folder, err := os.MkdirTemp("", "gpuci-reports-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	return s.Client.Execute(ctx, slices.Concat(flags, divertReports(s.Survey.Options, folder)), patterns, finished)
}

// confirm runs one test in a Bazel command of its own. Of a failed test, Bazel repeats the shards that failed.
func (s *session) confirm(ctx context.Context, t *test) (runner.Outcome, error) {
	s.Notice("Running " + t.label + " once more, alone on all the cards.")
	flags := slices.Concat(s.flags, []string{"--local_test_jobs=1", "--cache_test_results=auto"})
	if t.skipped || s.Survey.Options.Off("cache_test_results") {
		flags = append(flags, "--nocache_test_results")
	}
	var outcome runner.Outcome
	err := s.executeAgain(ctx, flags, bazel.Patterns([]string{t.label}), func(result bazel.Result) {
		// A target that runs in several configurations has a result for each, and any failure stands.
		if result.Label == t.label && !outcome.Verdict.Failure() {
			outcome = outcomeOf(result, s.filtered)
		}
	})
	if outcome.Verdict == "" {
		return outcome, fmt.Errorf("it could not be run again: %s", strings.TrimSpace(fmt.Sprint(err)))
	}
	outcome.Final = true
	return outcome, nil
}
