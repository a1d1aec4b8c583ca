package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// job runs one test and judges it.
type job struct {
	test    *suite.Test
	need    execute.Need
	cards   []*gpu.Device
	timeout time.Duration
	logPath string
	started func()
	note    func(string)

	log      *testLog
	deadline *deadline // Nil unless the test's output can change its time limit.
	attempts int
	verdict  suite.Verdict // Of the latest attempt that ran to its end.
	reason   string
}

// run returns an error, beside the result, if the machine is at fault.
func (j *job) run(ctx context.Context, host *execute.Host) (report.Result, error) {
	result := report.Result{Name: j.test.Name}
	command, err := j.test.Prepare(ctx, os.Environ())
	if err != nil {
		result.Verdict, result.Reason = suite.NotRun, err.Error()
		if ctx.Err() != nil {
			result.Verdict = suite.Canceled
		}
		return result, nil
	}
	defer command.Release()
	if j.log, err = createLog(j.logPath); err != nil {
		result.Verdict, result.Reason = suite.Errored, err.Error()
		return result, err
	}
	outcome, err := j.execute(ctx, host, command)
	fault := j.conclude(ctx, outcome, errors.Join(err, j.log.close()))
	result.Verdict, result.Reason, result.Log = j.verdict, j.reason, j.logPath
	for _, measured := range outcome.Records {
		result.Records = append(result.Records, *measured)
	}
	return result, fault
}

func (j *job) execute(ctx context.Context, host *execute.Host, command suite.Command) (execute.Result, error) {
	var output io.Writer = j.log
	timeout := j.timeout
	if j.test.Deadline != nil {
		ctx, j.deadline = newDeadline(ctx, j.test.Deadline)
		defer j.deadline.release()
		output, timeout = io.MultiWriter(j.log, j.deadline), 0
	}
	return host.Run(ctx, execute.Test{
		Name:         j.test.Name,
		Command:      process.Command{Args: j.keepCardsHidden(command.Argv), Dir: command.Dir, Env: command.Env, Stdout: output, Stderr: output},
		Need:         j.need,
		Cards:        j.cards,
		Timeout:      timeout,
		Passed:       j.judge,
		KeepChildren: len(j.test.Fixtures.Setup) > 0,
		Notify:       j.notify,
	})
}

// keepCardsHidden lets a test that hides every card from itself, to try its CPU path, go on doing
// so. Any other mask of its own gives way to the cards of its lease.
func (j *job) keepCardsHidden(argv []string) []string {
	if mask, set := j.test.Sets(gpu.MaskVariable); set && (strings.Trim(mask, `"' `) == "" || mask == "-1") {
		return append([]string{"sh", "-c", gpu.MaskVariable + `=$1; export ` + gpu.MaskVariable + `; shift; exec "$@"`, "sh", mask}, argv...)
	}
	return argv
}

func (j *job) notify(event execute.Event) {
	switch event.Kind {
	case execute.Started:
		if j.attempts++; j.attempts == 1 {
			j.started()
		}
		j.deadline.start(j.timeout)
		return
	case execute.Retrying:
		j.deadline.reset()
		j.log.startOver(event.Message)
	}
	j.note(event.Message)
}

func (j *job) judge(status process.Status) bool {
	end := suite.Ending{ExitCode: status.Code, Output: j.log.attempt()}
	if status.Signal != 0 {
		end.Signal = process.SignalName(status.Signal)
	}
	j.verdict, j.reason = j.test.Judge(end)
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
