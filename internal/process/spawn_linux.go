package process

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/size"
)

// treeVariable marks a command's descendants, so that one that leaves the group is still known.
const treeVariable = "GPUCI_PROCESS_TREE"

var started atomic.Int64

// startGroup starts the command with these standard files, and calls end when its first process
// has ended. If this process dies, the command's processes are killed.
func startGroup(command Command, files [3]*os.File, end func(Status)) (*group, error) {
	g := &group{mark: fmt.Sprintf("%s=%d.%d", treeVariable, os.Getpid(), started.Add(1)), standIn: command.StandIn}
	command.Env = LastSettings(append(command.Env, g.mark))
	spawned := make(chan error)
	go func() {
		// The kernel sends the parent-death signal when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := g.spawn(command, []uintptr{files[0].Fd(), files[1].Fd(), files[2].Fd()})
		spawned <- err
		if err == nil {
			end(g.await())
		}
	}()
	return g, <-spawned
}

func (g *group) spawn(command Command, standard []uintptr) error {
	family.Lock()
	defer family.Unlock()
	family.adoptOrphans()
	if g.standIn {
		g.earlier = adopted()
	}
	attributes := &syscall.ProcAttr{
		Dir:   command.Dir,
		Env:   command.Env,
		Files: withInherited(standard, command.Inherit),
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	err := run(command, func(path string, args []string) (err error) {
		g.pid, err = syscall.ForkExec(path, args, attributes)
		return err
	})
	if err == nil {
		family.roots[g.pid] = true
		g.switches.keep([]int{g.pid})
	}
	return err
}

// await waits for the command's first process.
func (g *group) await() Status {
	var tty terminal
	options := 0
	if g.standIn {
		options = unix.WUNTRACED
	}
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		_, err := unix.Wait4(g.pid, &status, options, &usage)
		switch {
		case errors.Is(err, unix.EINTR):
		case err == nil && status.Stopped():
			tty.stopped(g.pid, status.StopSignal())
		default:
			tty.takeBack()
			family.forget(g.pid)
			return statusOf(status, &usage, err)
		}
	}
}

func statusOf(wait unix.WaitStatus, usage *unix.Rusage, err error) Status {
	if err != nil {
		return Status{Code: exit.Wrapper} // Something else reaped the child: never call that a pass.
	}
	status := Status{Code: wait.ExitStatus()}
	if wait.Signaled() {
		status = Killed(wait.Signal())
	}
	status.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	// A child starts with its parent's peak, so only a higher figure is its own.
	var own unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &own) == nil && usage.Maxrss > own.Maxrss {
		status.MaxResident = usage.Maxrss * size.KiB
	}
	return status
}
