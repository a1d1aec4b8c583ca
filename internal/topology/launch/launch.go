// Package launch starts the processes of a distributed job on this machine,
// each with the environment that torchrun or Paddle's launcher would give it.
//
// Every address is a free port on loopback. Each line of output is prefixed
// with its process's number. When one process fails, all are stopped, and none
// of their descendants outlives the call. Starting processes needs Linux.
package launch

import (
	"fmt"
	"io"
	"time"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/env"
)

// MaxProcesses is the most processes in one launch.
const MaxProcesses = 1024

// Job is what to start.
type Job struct {
	Launcher env.Launcher // Torchrun or Paddle
	Workers  int
	// Servers selects Paddle's parameter-server mode. They are numbered after the
	// workers, and stopped when the last worker has ended.
	Servers int
	Args    []string
	Env     []string // inherited by every process, less any launcher's variables

	Timeout        time.Duration // 0 for none
	Grace          time.Duration // from SIGTERM to SIGKILL
	Stdout, Stderr io.Writer
}

// JobError says that a process failed, or that the job ran out of time.
type JobError struct {
	Process int    // the first to fail, or -1 after a timeout
	Reason  string // such as "exit status 3"
	Stopped []int  // the processes that were still running
}

func (f *JobError) Error() string {
	text := f.Reason
	if f.Process >= 0 {
		text = fmt.Sprintf("process %d failed: %s", f.Process, f.Reason)
	}
	if len(f.Stopped) > 0 {
		text += fmt.Sprintf("; stopped %s still running: %s", phrase.Plural(len(f.Stopped), "process"), finding.Numbers(f.Stopped))
	}
	return text
}

// ProgramError says that the command could not be run at all.
type ProgramError struct{ Err error }

func (e *ProgramError) Error() string { return e.Err.Error() }

func (e *ProgramError) Unwrap() error { return e.Err }
