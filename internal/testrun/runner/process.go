package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// processStarter runs each attempt as a child process.
type processStarter struct{ host *execute.Host }

// job is one attempt's process, log and verdict.
type job struct {
	*Attempt
	log      *testLog
	deadline *deadline     // Nil unless the test's output can change its time limit.
	verdict  suite.Verdict // Of the latest process that ran to its end.
	reason   string
}

// Start implements Starter.
func (s processStarter) Start(ctx context.Context, attempt *Attempt) (Outcome, error) {
	command, err := attempt.Test.Prepare(ctx, os.Environ())
	switch {
	case err != nil && ctx.Err() != nil:
		return Outcome{}, ctx.Err()
	case err != nil:
		return Outcome{Verdict: suite.NotRun, Reason: err.Error()}, nil
	}
	defer command.Release()
	j := &job{Attempt: attempt}
	if err := j.openLog(); err != nil {
		return Outcome{}, err
	}
	result, err := j.execute(ctx, s.host, command)
	fault := j.conclude(ctx, result, errors.Join(err, j.log.close()))
	outcome := Outcome{Verdict: j.verdict, Reason: j.reason, Log: j.LogPath, Omission: command.Omission()}
	for _, measured := range result.Records {
		outcome.Records = append(outcome.Records, *measured)
	}
	return outcome, fault
}

func (j *job) openLog() (err error) {
	if j.Number == 1 {
		j.log, err = createLog(j.LogPath)
	} else if j.log, err = reopenLog(j.LogPath); err == nil {
		j.log.startOver(j.Why)
	}
	return err
}

func (j *job) execute(ctx context.Context, host *execute.Host, command suite.Command) (execute.Result, error) {
	var output io.Writer = j.log
	timeout := j.Timeout
	if j.Test.Deadline != nil {
		ctx, j.deadline = newDeadline(ctx, j.Test.Deadline)
		defer j.deadline.release()
		output, timeout = io.MultiWriter(j.log, j.deadline), 0
	}
	test := j.Placement
	test.Command = process.Command{Args: command.Argv, Dir: command.Dir, Env: command.Env, Stdout: output, Stderr: output}
	test.Timeout, test.KeepChildren = timeout, len(j.Test.Fixtures.Setup) > 0
	test.Passed, test.Notify, test.Settings = j.judge, j.notify, j.keepCardsHidden()
	return host.Run(ctx, test)
}

// keepCardsHidden lets a test that hides every card from itself, to try its CPU path, go on doing
// so. Any other mask of its own gives way to the cards of its lease.
func (j *job) keepCardsHidden() []string {
	if mask, set := j.Test.Sets(gpu.MaskVariable); set && (strings.Trim(mask, `"' `) == "" || mask == "-1") {
		return []string{gpu.MaskVariable + "=" + mask}
	}
	return nil
}

func (j *job) notify(event execute.Event) {
	switch event.Kind {
	case execute.Started:
		j.Started(event.Cards)
		j.deadline.start(j.Timeout)
		return
	case execute.Retrying:
		j.deadline.reset()
		j.log.startOver(event.Message)
	}
	j.Note(event.Message)
}

func (j *job) judge(status process.Status) bool {
	end := suite.Ending{ExitCode: status.Code, Output: j.log.attempt()}
	if status.Signal != 0 {
		end.Signal = process.SignalName(status.Signal)
	}
	j.verdict, j.reason = j.Test.Judge(end)
	return !j.verdict.Failure()
}

// conclude settles the verdict of a test that did not simply run to its end, and returns err if it
// is a fault of the machine.
func (j *job) conclude(ctx context.Context, outcome execute.Result, err error) error {
	last := outcome.Last()
	if last != nil && last.Interrupted && j.deadline.expired() {
		last.Interrupted, last.TimedOut, last.Passed = false, true, false
	}
	_, cannotStart := errors.AsType[*process.StartError](err)
	switch {
	case cannotStart:
		j.verdict, j.reason = suite.NotRun, err.Error()
	case last != nil && last.TimedOut:
		j.verdict, j.reason = suite.TimedOut, fmt.Sprintf("stopped after %.1fs", last.Seconds)
	case ctx.Err() != nil && (err != nil || last == nil || last.Interrupted || last.Retried):
		j.verdict, j.reason = suite.Canceled, "the run stopped before it ended"
	case err != nil:
		j.verdict, j.reason = suite.Errored, err.Error()
		return err
	case j.verdict == suite.Skipped:
		last.Skipped = true
	}
	return nil
}
