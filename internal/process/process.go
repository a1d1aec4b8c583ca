// Package process starts a command in a process group of its own and answers for everything that
// the command starts in turn.
//
// A child's exit status is a result, not an error. The first Start makes this process the parent
// of every orphaned descendant, so that none is lost; it reaps them itself, and leaves alone the
// children in its own process group, such as those of os/exec: do not give those a group of their own.
//
// What differs between operating systems is type group (a command's processes), the process table
// (lookUp, children and the functions beside them), pipes and signals. The rest is portable.
package process

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// Command is a program to start.
type Command struct {
	Args []string // Args[0] is searched in Env's PATH unless it has a slash; it is relative to Dir
	Dir  string   // empty for the current folder
	Env  []string // nil for this process's; the last setting of a name wins

	Stdin *os.File // nil for no input
	// A file is handed to the child as it is, and any other writer is fed through a pipe: one pipe
	// if both are the same writer. Nil discards.
	Stdout, Stderr io.Writer

	// Inherit stays open in the child, at a descriptor that shell scripts do not choose.
	Inherit *os.File
	// StandIn says that this process exists to run this one command. Every orphan is then the
	// command's, the command gets the terminal when it asks, and suspending it suspends both.
	StandIn bool
}

// Status is how a command ended.
type Status struct {
	Code   int            // 128 plus the signal's number after a signal
	Signal syscall.Signal // 0 unless a signal ended it

	CPU time.Duration // user and system time, with the descendants that it waited for
	// MaxResident is the peak memory in bytes of its largest process, or 0 if the kernel cannot tell.
	MaxResident int64
}

// Killed returns the status of a command that a signal ended.
func Killed(sig syscall.Signal) Status {
	return Status{Code: 128 + int(sig), Signal: sig}
}

func (s Status) String() string {
	if s.Signal != 0 {
		return "signal " + SignalName(s.Signal)
	}
	return fmt.Sprintf("exit status %d", s.Code)
}

// StartError says that the program could not be run. It matches fs.ErrNotExist if it is missing.
type StartError struct {
	Program string
	Err     error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %q: %v", e.Program, e.Err) }

func (e *StartError) Unwrap() error { return e.Err }
