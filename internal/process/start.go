package process

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a started command and its descendants.
type Process struct {
	Tree
	group   *group
	streams *streams
	done    chan struct{}
	ending  sync.Once
	status  Status
	gone    atomic.Bool // no member is left, so the group's number may be somebody else's
}

// Start runs the command. When it has ended, call Leftovers or Stop, and then Close. If this
// process dies, the command's processes are killed.
func Start(command Command) (*Process, error) {
	if len(command.Args) == 0 {
		return nil, errors.New("there is no command to run")
	}
	if command.Env == nil {
		command.Env = os.Environ()
	}
	command.Env = slices.Clip(command.Env)
	p := &Process{done: make(chan struct{})}
	var err error
	if p.streams, err = openStreams(command); err != nil {
		return nil, err
	}
	p.group, err = startGroup(command, p.streams.files, p.end)
	p.streams.handedOver()
	if err != nil {
		p.streams.finish()
		return nil, &StartError{Program: command.Args[0], Err: err}
	}
	p.findOwner = p.group.owner
	p.members = func() []info {
		if p.gone.Load() {
			return nil
		}
		return p.group.members()
	}
	return p, nil
}

func (p *Process) end(status Status) {
	p.ending.Do(func() {
		p.status = status
		close(p.done)
	})
}

// PID returns the ID of the command's first process, which is also its group's.
func (p *Process) PID() int { return p.group.pid }

// Done is closed when the command's first process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the command's first process ended.
func (p *Process) Wait() Status {
	<-p.done
	return p.status
}

// Close returns when the output written so far has been delivered. What a surviving descendant
// writes to a pipe after that is discarded.
func (p *Process) Close() {
	p.streams.finish()
	p.awaitEmpty(0)
}

// Signal sends a signal to the command's process group.
func (p *Process) Signal(sig os.Signal) {
	if !p.gone.Load() {
		p.group.signal(sig)
	}
}

// Leftovers waits up to patience for the descendants of an ended command to follow it, and
// describes those that have not.
func (p *Process) Leftovers(patience time.Duration) []string {
	<-p.done
	if p.awaitEmpty(patience) {
		return nil
	}
	var names []string
	for _, member := range p.members() {
		names = append(names, fmt.Sprintf("%s (pid %d)", member.name, member.pid))
	}
	if !tableUsable() {
		names = append(names, fmt.Sprintf("process group %d", p.PID()))
	}
	return names
}

// Stop ends the command and all its descendants: SIGTERM, and SIGKILL for those that outlast the
// grace. It reports false if some process survives even that, as one stuck in a driver can; the
// command then counts as killed, so that nobody waits for it.
func (p *Process) Stop(grace time.Duration) bool {
	if p.gone.Load() {
		return true
	}
	p.group.terminate()
	if p.awaitEmpty(grace) {
		return true
	}
	// More than once, for a process that was being started at that moment.
	const rounds, pause = 40, 250 * time.Millisecond
	for range rounds {
		p.group.kill()
		if p.awaitEmpty(pause) {
			return true
		}
	}
	p.end(Killed(syscall.SIGKILL))
	return false
}

// awaitEmpty polls, because only a parent is told of a process's end.
func (p *Process) awaitEmpty(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !p.empty(); pause = min(2*pause, 20*time.Millisecond) {
		if !time.Now().Before(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	if !p.gone.Swap(true) {
		p.group.close()
	}
	return true
}

func (p *Process) empty() bool {
	select {
	case <-p.done:
		return p.gone.Load() || p.group.empty()
	default:
		return false
	}
}
