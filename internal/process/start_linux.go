package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// treeVariable marks a command's descendants, so that one that leaves the group is still known.
const treeVariable = "GPUCI_PROCESS_TREE"

var started atomic.Int64

// Process is a started command and its descendants.
type Process struct {
	pid     int
	mark    string // the treeVariable setting
	standIn bool
	earlier []int // children that a stand-in had before it started the command
	streams *streams
	done    chan struct{}
	ending  sync.Once
	status  Status
	gone    atomic.Bool // no member is left, so the group's number may be somebody else's

	mu     sync.Mutex
	owners map[int]int // the answers of Owner
}

// Start runs the command. Call Close when it has ended. If this process dies, the command is killed.
func Start(command Command) (*Process, error) {
	if len(command.Args) == 0 {
		return nil, errors.New("there is no command to run")
	}
	p := &Process{
		mark:    fmt.Sprintf("%s=%d.%d", treeVariable, os.Getpid(), started.Add(1)),
		standIn: command.StandIn,
		done:    make(chan struct{}),
		owners:  map[int]int{},
	}
	if command.Env == nil {
		command.Env = os.Environ()
	}
	command.Env = lastSettings(append(command.Env[:len(command.Env):len(command.Env)], p.mark))
	var err error
	if p.streams, err = openStreams(command); err != nil {
		return nil, err
	}
	spawned := make(chan error)
	go func() {
		// The kernel sends the parent-death signal when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.spawn(command)
		spawned <- err
		if err == nil {
			p.await()
		}
	}()
	err = <-spawned
	p.streams.handedOver()
	if err != nil {
		p.streams.finish()
		return nil, &StartError{Program: command.Args[0], Err: err}
	}
	return p, nil
}

func (p *Process) spawn(command Command) error {
	family.Lock()
	defer family.Unlock()
	family.adoptOrphans()
	if p.standIn {
		p.earlier = adopted()
	}
	attributes := &syscall.ProcAttr{
		Dir:   command.Dir,
		Env:   command.Env,
		Files: withInherited(p.streams.descriptors(), command.Inherit),
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	err := run(command, func(path string, args []string) (err error) {
		p.pid, err = syscall.ForkExec(path, args, attributes)
		return err
	})
	if err == nil {
		family.roots[p.pid] = true
	}
	return err
}

// Replace turns this process into the command, and returns only on failure.
func Replace(args []string) error {
	env := os.Environ()
	err := run(Command{Args: args, Env: env}, func(path string, args []string) error { return syscall.Exec(path, args, env) })
	return &StartError{Program: args[0], Err: err}
}

// run finds the program and executes it as execvp does: a script with no #! line goes to sh.
func run(command Command, execute func(path string, args []string) error) error {
	if command.Dir != "" {
		if _, err := os.Stat(command.Dir); err != nil {
			return fmt.Errorf("working folder: %w", err)
		}
	}
	path, err := find(command)
	if err != nil {
		return err
	}
	if err = execute(path, command.Args); errors.Is(err, syscall.ENOEXEC) {
		return execute("/bin/sh", append([]string{"sh", path}, command.Args[1:]...))
	}
	return err
}

func find(command Command) (string, error) {
	name := command.Args[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	search, set := Getenv(command.Env, "PATH")
	if !set {
		search = "/usr/local/bin:/usr/bin:/bin"
	}
	failure := syscall.ENOENT
	for folder := range strings.SplitSeq(search, ":") {
		path := cmp.Or(folder, ".") + "/" + name
		fromHere := path
		if !filepath.IsAbs(path) {
			fromHere = filepath.Join(command.Dir, path)
		}
		if info, err := os.Stat(fromHere); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(fromHere, unix.X_OK) == nil {
			return path, nil
		}
		failure = syscall.EACCES
	}
	return "", failure
}

// await waits for the command's first process.
func (p *Process) await() {
	var tty terminal
	options := 0
	if p.standIn {
		options = unix.WUNTRACED
	}
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		_, err := unix.Wait4(p.pid, &status, options, &usage)
		switch {
		case errors.Is(err, unix.EINTR):
		case err == nil && status.Stopped():
			tty.stopped(p.pid, status.StopSignal())
		default:
			tty.takeBack()
			family.forget(p.pid)
			p.end(statusOf(status, &usage, err))
			return
		}
	}
}

func (p *Process) end(status Status) {
	p.ending.Do(func() {
		p.status = status
		close(p.done)
	})
}

// PID returns the ID of the command's first process, which is also its group's.
func (p *Process) PID() int { return p.pid }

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
}
