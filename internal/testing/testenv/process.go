package testenv

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// Patience is how long a helper waits for an event before it fails the test.
const Patience = 90 * time.Second

// Command returns a command with the machine's environment. Append to its Env to add more.
func (m *Machine) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = m.Env()
	return cmd
}

// A Result is how a process ended.
type Result struct {
	Status         int            // -1 when a signal ended it.
	Signal         syscall.Signal // Zero when it exited.
	Stdout, Stderr string

	t   testing.TB
	cmd *exec.Cmd
}

func (r Result) String() string {
	return fmt.Sprintf("%s: %s\n--- stdout\n%s--- stderr\n%s", r.cmd, r.cmd.ProcessState, r.Stdout, r.Stderr)
}

// Want fails the test unless the process exited with that status.
func (r Result) Want(status int) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want exit status %d from %s", status, r)
	}
	return r
}

// A Process is a running command whose output is being collected.
type Process struct {
	Cmd *exec.Cmd

	t              testing.TB
	stdin          io.WriteCloser
	stdout, stderr output
	ended          chan struct{}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Package process, once a test has used it, reaps the first thread's children that are outside the
// test's process group: it takes them for orphans. This keeps tests, and so Start, off that thread.
func init() { runtime.LockOSThread() }

// Start starts a command in a process group of its own, which is killed when the test ends. Unless
// the command has a Stdin, it reads what Release sends.
func (m *Machine) Start(cmd *exec.Cmd) *Process {
	m.t.Helper()
	p := &Process{Cmd: cmd, t: m.t, ended: make(chan struct{})}
	if cmd.Stdin == nil {
		var err error
		p.stdin, err = cmd.StdinPipe()
		m.must(err)
	}
	inOwnGroup(cmd)
	// A child that is left behind keeps the pipes open.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, 2*time.Second
	m.must(cmd.Start())
	go func() {
		_ = cmd.Wait() // ProcessState holds the outcome.
		close(p.ended)
	}()
	m.t.Cleanup(p.stop)
	return p
}

func (p *Process) stop() {
	if !p.Ended() { // Afterwards its ID may be another's.
		killGroup(p.Cmd.Process)
		<-p.ended
	}
}

// killSurvivors ends the machine's processes that have left their process groups, and so would outlive
// a test that ends early. They are known by a setting that names this machine's own folder.
func (m *Machine) killSurvivors() {
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if env, _ := proc.Environ(); slices.Contains(env, "GPUCI_SIM_STATE="+m.driverFile("")) {
			if survivor, err := os.FindProcess(proc.PID); err == nil {
				_, _ = survivor.Kill(), survivor.Release()
			}
		}
	}
}

// Run runs a command to its end, with no input unless it has a Stdin.
func (m *Machine) Run(cmd *exec.Cmd) Result {
	m.t.Helper()
	if cmd.Stdin == nil {
		cmd.Stdin = strings.NewReader("")
	}
	return m.Start(cmd).Wait()
}

// Hold starts the workload under a label, outside gpuci, and returns once it has done the steps.
// It keeps what it has until Release or Kill.
func (m *Machine) Hold(label string, steps ...string) *Process {
	m.t.Helper()
	cmd := m.Command(m.Workload, slices.Concat(steps, []string{"print=holding", "wait"})...)
	cmd.Env = m.Env(Label(label))
	p := m.Start(cmd)
	p.Expect("holding")
	return p
}

// Output returns what the process has written so far: its standard output, then its errors.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Expect waits until the process has written the text, on either stream.
func (p *Process) Expect(text string) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(2 * time.Millisecond) {
		ended := p.Ended()
		if strings.Contains(p.Output(), text) {
			return
		}
		if ended || time.Now().After(deadline) {
			p.t.Fatalf("%s did not write %q (ended: %t), only:\n%s", p.Cmd, text, ended, p.Output())
		}
	}
}

// Release sends a line to the process, which ends one "wait" step of a workload.
func (p *Process) Release() {
	p.t.Helper()
	if _, err := io.WriteString(p.stdin, "\n"); err != nil {
		p.t.Fatalf("releasing %s: %v\n%s", p.Cmd, err, p.Output())
	}
}

// Signal sends a signal to the process, but not to its children.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.Cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("signalling %s: %v\n%s", p.Cmd, err, p.Output())
	}
}

// Kill kills the process's whole group and waits for it.
func (p *Process) Kill() { p.stop() }

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not end; it wrote:\n%s", p.Cmd, p.Output())
	}
	state := p.Cmd.ProcessState
	if state == nil {
		p.t.Fatalf("something else reaped %s", p.Cmd)
	}
	result := Result{Status: state.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String(), t: p.t, cmd: p.Cmd}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		result.Signal = status.Signal()
	}
	return result
}
