// Package pytest is the engine's side of the pytest plugin in python/gpuci.
//
// pytest starts the workers and prints the results. This package tells it what to do: it forms the
// tests into batches, hands those to package runner as a suite, runs each in a warm worker under a
// lease that grows and shrinks, and measures a peak for every test.
//
// Every worker sees all the job's cards, so no test can be hidden for want of one. Workers differ in
// which card they see first.
package pytest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

const (
	// By default there is a worker for each core. GPU tests mostly wait, so there are at least
	// leastWorkers; and each costs a context, so there are at most workersPerCard for each card.
	leastWorkers, workersPerCard = 4, 8
	// residentPart is the most of a card that a stranger may hold and be expected to stay.
	residentPart = 10
)

// server is one run of pytest.
type server struct {
	session *runner.Session
	link    *link
	engine  *runner.Engine
	crew    *crew
	steps   chan *event // The controller's messages that are not about one worker.
	notices lines
}

// Serve talks to the plugin that started this program, until its run ends.
func Serve(ctx context.Context, session *runner.Session, r io.Reader, w io.Writer) error {
	l := newLink(r, w)
	hello, err := l.receive()
	if err != nil || hello.Op != "hello" {
		return exit.Usagef("only the pytest plugin can use --pytest-plugin: run pytest --gpuci")
	}
	_, err = serve(ctx, session, l, hello)
	return exit.Silently(exit.StatusOf(err))
}

// serve returns the run, which is nil if pytest ended before any test was due. pytest has been told of
// the error, and shows it. The session's standard error goes to pytest too, and so does its standard
// output unless that is set.
func serve(ctx context.Context, session *runner.Session, l *link, hello *event) (*report.Run, error) {
	s := &server{session: session, link: l, steps: make(chan *event, 4)}
	if session.Stderr = &s.notices; session.Stdout == nil {
		session.Stdout = &s.notices
	}
	run, err := s.serve(ctx, hello)
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	done := command{Op: "done", Notices: s.notices.all()}
	if run != nil {
		done.Notices, done.Summary = append(done.Notices, remarks(run)...), summary(run, s.crew.spawned, s.engine.Written)
	}
	switch {
	case err != nil:
		done.Text, done.BadInput = err.Error(), exit.StatusOf(err) == exit.Usage
	case run == nil && ctx.Err() != nil:
		done.Text = "interrupted"
	case run != nil && len(run.Failures()) == 0 && runner.ExitError(run, nil) != nil:
		done.Text = "some tests did not run: " + cmp.Or(run.Stopped, "see the results")
	}
	l.send(done)
	return run, err
}

func (s *server) serve(ctx context.Context, hello *event) (_ *report.Run, err error) {
	if hello.Version != protocolVersion {
		return nil, exit.Usagef("the pytest plugin is from another release than the gpuci program: install the wheel again")
	}
	name := strings.TrimSpace("--pytest " + hello.Text)
	s.session.Learning.Suite = name
	if s.engine, err = s.session.Open(ctx); err != nil {
		return nil, err
	}
	defer s.engine.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	abandoned := make(chan struct{})
	if err := s.formCrew(ctx, hello.Environment, abandoned); err != nil {
		return nil, err
	}
	go s.receive(stop, abandoned)

	// The lease outlasts a stop, until the last worker has gone.
	leaseCtx, release := context.WithCancel(context.WithoutCancel(ctx))
	var leasing sync.WaitGroup
	leasing.Go(func() { s.crew.keepLease(leaseCtx) })
	defer leasing.Wait()
	defer release()
	defer s.crew.ending.Wait()
	defer s.crew.disband()

	listing, err := s.collect(ctx, hello.PID)
	if err != nil {
		return nil, err
	}
	return s.runTests(ctx, name, listing)
}

func (s *server) formCrew(ctx context.Context, environment []string, abandoned <-chan struct{}) error {
	cards := s.engine.Cards
	s.engine.Recall([]suite.Test{{Name: collectionName}})
	known := s.engine.Known(collectionName)
	startup := startupDemand(known, len(cards))
	s.crew = &crew{
		link: s.link, host: s.engine.Host, cards: cards, ctx: ctx, abandoned: abandoned,
		room: make(memory, len(cards)), foreign: make(memory, len(cards)),
		changed: make(chan struct{}), lateErrors: map[int][]*event{}, startup: startup, lease: leaseState{keepWhole: startup.unmeasured},
		startupHostMiB: execute.HostMiB(known.Rule), environment: environment, workers: []*worker{newWorker(controllerNumber, startup.order, len(cards))},
	}
	if len(cards) == 0 {
		return nil
	}
	survey, err := s.engine.Host.Survey(ctx)
	if err != nil {
		return err
	}
	for i, card := range cards {
		s.crew.room[i], s.crew.foreign[i] = s.engine.Host.UsableMiB(card), survey.ForeignMiB[card.MemoryID()]
		if s.crew.foreign[i] <= card.CapacityMiB/residentPart {
			s.crew.room[i] = min(s.crew.room[i], card.CapacityMiB-s.crew.foreign[i])
		}
		if card.Integrated { // The hold adds this much to the lease, which covers pytest's own process.
			s.crew.room[i] = max(s.crew.room[i]-execute.HostMiB(execute.Need{}), 1)
		}
	}
	return nil
}

// receive routes the controller's messages until it has gone.
func (s *server) receive(stop func(), abandoned chan<- struct{}) {
	defer stop()
	defer close(abandoned)
	for {
		e, err := s.link.receive()
		switch {
		case err != nil:
			return
		case e.Op == "stop":
			stop()
		case e.Op == "in_process" || e.Op == "begin" || e.Op == "suite":
			s.steps <- e
		default:
			s.crew.deliver(e)
		}
	}
}

// nextStep waits for the controller, unless a worker that it is waiting for dies. That may be nil.
func (s *server) nextStep(ctx context.Context, awaited *worker) (*event, error) {
	var gone <-chan struct{}
	if awaited != nil {
		gone = awaited.exited
	}
	select {
	case e := <-s.steps:
		return e, nil
	case <-gone:
		return nil, fmt.Errorf("the tests cannot be collected: %s", awaited.death)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// collect leads pytest up to its "suite" message.
func (s *server) collect(ctx context.Context, pid int) (*event, error) {
	c := s.crew
	var step *event
	for claim := c.startup; step == nil || step.Op == "in_process"; {
		if step != nil && step.RunsTests {
			claim = &demand{unmeasured: true}
		}
		env, err := c.admitController(ctx, claim, pid)
		if err != nil {
			return nil, err
		}
		s.link.send(command{Op: "ready", Env: env, Jobs: s.defaultJobs()})
		if step, err = s.nextStep(ctx, nil); err != nil {
			return nil, err
		}
	}
	c.update(func() { c.limit = cmp.Or(s.session.Options.Jobs, step.Jobs) })
	c.settleController()
	count := min(step.Workers, c.limit)
	if s.session.DryRun || c.startup.unmeasured && c.blind() {
		count = 1
	}
	first, err := c.collect(ctx, count)
	if err != nil {
		return nil, err
	}
	defer c.giveBack(first, true)
	s.link.send(command{Op: "describe", Worker: first.number})
	return s.nextStep(ctx, first)
}

func (s *server) defaultJobs() int {
	cores := runtime.GOMAXPROCS(0)
	if cards := len(s.engine.Cards); cards > 0 {
		cores = min(max(cores, leastWorkers), workersPerCard*cards)
	}
	return cmp.Or(s.session.Options.Jobs, cores)
}

func (s *server) runTests(ctx context.Context, name string, listing *event) (*report.Run, error) {
	all := newTests(listing.Listing)
	listed, setups := recallSetups(s.engine, all)
	tests, err := selectTests(s.engine, &s.session.Source, all)
	if err != nil {
		return nil, err
	}
	if left := leftOut(all, tests); len(left) > 0 {
		s.link.send(command{Op: "selected", Tests: left})
	}
	broken := slices.ContainsFunc(listing.Modules, func(module *event) bool { return module.Verdict.Failure() })
	if len(tests) == 0 && !broken || listing.Stopped != "" && s.session.DryRun {
		return nil, nil
	}
	options := &s.session.Options
	r := &run{
		ctx: ctx, crew: s.crew, batches: formBatches(tests, setups, s.crew.limit), listedFixtures: listed,
		haltsAtFailure: options.FailFast || listing.MaxFailures == 1, repeats: options.Repeat > 1,
		oomMessages: s.session.Execute.OOMMessages,
	}
	front := r.suite(typicalSeconds(tests))
	front.Name, front.Complete, front.Jobs, front.ConfirmAtOnce = name, listing.Complete, s.crew.limit, listing.MaxFailures > 0
	front.Unplanned, front.Stopped = moduleResults(listing.Modules, s.session.Shard), listing.Stopped
	front.Note = func(line string) {
		// The other notes are about batches. The remarks say the same of the tests.
		if strings.HasPrefix(line, "warning: ") {
			_, _ = fmt.Fprintln(&s.notices, line)
		}
	}
	if s.session.DryRun {
		_, _ = fmt.Fprintln(&s.notices, "The prediction counts each batch of tests as one, and leaves out the workers' imports.")
	}
	return s.engine.Run(ctx, front)
}

// leftOut returns the positions of the tests that were not selected.
func leftOut(all, selected []*test) (positions []int) {
	chosen := make([]bool, len(all))
	for _, t := range selected {
		chosen[t.position] = true
	}
	for position := range all {
		if !chosen[position] {
			positions = append(positions, position)
		}
	}
	return positions
}

// lines is a writer that keeps each different message once.
type lines struct {
	mu   sync.Mutex
	kept []string
}

func (l *lines) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line := strings.TrimRight(string(text), "\n"); !slices.Contains(l.kept, line) {
		l.kept = append(l.kept, line)
	}
	return len(text), nil
}

func (l *lines) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept)
}
