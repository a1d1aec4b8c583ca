package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/gpuci/gpuci/internal/process"
)

// Run starts the job and waits for it. Its error is a *JobError or a *ProgramError,
// unless the context ended, the output failed or the machine is out of resources.
func Run(ctx context.Context, job Job) error {
	ports, err := freePorts(job.portCount())
	if err != nil {
		return fmt.Errorf("finding a free port: %w", err)
	}
	// A reader that goes away must not end this process before it has stopped the job.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	environments := job.environments(ports)
	s := &session{Job: job, ended: make(chan int, len(environments)), cancel: cancel}
	for i := 0; i < len(environments) && err == nil && ctx.Err() == nil; i++ {
		err = s.start(i, environments[i])
	}
	if err == nil {
		err = s.wait(ctx)
	}
	s.stop()
	if err == nil && ctx.Err() != nil {
		return fmt.Errorf("stopped the job: %w", context.Cause(ctx))
	}
	return err
}

type session struct {
	Job
	processes []*process.Process
	writers   []*prefixWriter
	output    sync.Mutex
	ended     chan int
	cancel    context.CancelCauseFunc
}

func (s *session) start(number int, env []string) error {
	prefix := fmt.Sprintf("[%d] ", number)
	stdout := &prefixWriter{prefix: prefix, out: s.Stdout, lock: &s.output, failed: s.cancel}
	stderr := &prefixWriter{prefix: prefix, out: s.Stderr, lock: &s.output, failed: s.cancel}
	p, err := process.Start(process.Command{Args: s.Args, Env: env, Stdout: stdout, Stderr: stderr})
	if _, ok := errors.AsType[*process.StartError](err); ok && number == 0 {
		return &ProgramError{err}
	} else if err != nil {
		return fmt.Errorf("starting process %d: %w", number, err)
	}
	s.processes, s.writers = append(s.processes, p), append(s.writers, stdout, stderr)
	go func() {
		<-p.Done()
		s.ended <- number
	}()
	return nil
}

// wait returns when every worker has succeeded, at the first failure, or when the context ends.
func (s *session) wait(ctx context.Context) error {
	var timeout <-chan time.Time
	if s.Timeout > 0 {
		timeout = time.After(s.Timeout)
	}
	for workers := s.Workers; workers > 0; {
		select {
		case number := <-s.ended:
			if status := s.processes[number].Wait(); status.Code != 0 {
				return &JobError{Process: number, Reason: status.String(), Stopped: s.running()}
			}
			if number < s.Workers {
				workers--
			}
		case <-timeout:
			return &JobError{Process: -1, Reason: fmt.Sprintf("timed out after %v", s.Timeout), Stopped: s.running()}
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (s *session) running() []int {
	var numbers []int
	for number, p := range s.processes {
		select {
		case <-p.Done():
		default:
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// stop ends every process and descendant at once, and delivers their last output.
func (s *session) stop() {
	var stopping sync.WaitGroup
	for _, p := range s.processes {
		stopping.Go(func() {
			p.Stop(s.Grace)
			p.Close()
		})
	}
	stopping.Wait()
	for _, w := range s.writers {
		w.flush()
	}
}
