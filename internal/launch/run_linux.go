package launch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/process"
)

// Run starts the job and waits for it. Its error is a *Failure or a
// *ProgramError, unless the context ended or the machine is out of resources.
func Run(ctx context.Context, job Job) error {
	ports, err := freePorts(job.portCount())
	if err != nil {
		return fmt.Errorf("finding a free port: %w", err)
	}
	environments := job.environments(ports)
	s := &session{Job: job, ended: make(chan int, len(environments))}
	defer s.stop()
	for i, env := range environments {
		if err := errors.Join(ctx.Err(), s.start(i, env)); err != nil {
			return err
		}
	}
	return s.wait(ctx)
}

type session struct {
	Job
	processes []*process.Process
	writers   []*prefixWriter
	output    sync.Mutex
	ended     chan int
}

func (s *session) start(number int, env []string) error {
	prefix := fmt.Sprintf("[%d] ", number)
	stdout := &prefixWriter{prefix: prefix, out: s.Stdout, lock: &s.output}
	stderr := &prefixWriter{prefix: prefix, out: s.Stderr, lock: &s.output}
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

// wait returns when every worker has succeeded, or at the first failure.
func (s *session) wait(ctx context.Context) error {
	var timeout <-chan time.Time
	if s.Timeout > 0 {
		timeout = time.After(s.Timeout)
	}
	for workers := s.Workers; workers > 0; {
		select {
		case number := <-s.ended:
			if status := s.processes[number].Wait(); status.Code != 0 {
				return &Failure{Process: number, Reason: status.String(), Stopped: s.running()}
			}
			if number < s.Workers {
				workers--
			}
		case <-timeout:
			return &Failure{Process: -1, Reason: fmt.Sprintf("timed out after %v", s.Timeout), Stopped: s.running()}
		case <-ctx.Done():
			return fmt.Errorf("interrupted: %w", context.Cause(ctx))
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
