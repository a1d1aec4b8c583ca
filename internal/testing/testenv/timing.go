package testenv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"
)

const timingVariable = "GPUCI_SIM_TIMING="

// Delays are the times that the simulated driver's slow operations take. By default all are zero.
type Delays struct {
	Start   time.Duration // Starting NVML, and starting CUDA.
	List    time.Duration // Each process list call, under a global lock that allocations wait for.
	Context time.Duration // Creating a context.
	Free    time.Duration // From the end of a process until its memory is free.
	Open    time.Duration // A process's first use of each card, as without persistence mode.
}

var (
	// RealisticDelays are those of the driver's "realistic" preset.
	RealisticDelays = Delays{
		Start: 50 * time.Millisecond, List: 5 * time.Millisecond, Context: 300 * time.Millisecond, Free: 200 * time.Millisecond,
	}
	// SlowDelays are those of a loaded host with a slow driver.
	SlowDelays = Delays{Start: time.Second, List: 30 * time.Millisecond, Context: 300 * time.Millisecond, Free: 2 * time.Second}
)

// Realistic gives a machine the RealisticDelays.
const Realistic Setting = timingVariable + "realistic"

// AwaitReading makes each allocation wait until the card's used memory has been read, so a test that
// gpuci measures alone needs no sleep for its peak to be seen. An unmeasured workload would wait forever.
const AwaitReading Setting = "GPUCI_SIM_AWAIT_READING=1"

// Setting gives a machine these delays.
func (d Delays) Setting() Setting {
	return Setting(fmt.Sprintf("%sstart=%fs,list=%fs,context=%fs,free=%fs,open=%fs", timingVariable,
		d.Start.Seconds(), d.List.Seconds(), d.Context.Seconds(), d.Free.Seconds(), d.Open.Seconds()))
}

// quickly turns off the driver's start-up delays for one of this package's own commands.
func (m *Machine) quickly(cmd *exec.Cmd) *exec.Cmd {
	for i, variable := range cmd.Env {
		if strings.HasPrefix(variable, timingVariable) {
			cmd.Env[i] += ",start=0s,open=0s"
		}
	}
	return cmd
}

// LockUse is the use of the driver's global lock, by all processes since the machine was made.
type LockUse struct {
	Lists  int64         // Process list calls. They are counted even when they take no time.
	Held   time.Duration // How long those calls held the lock.
	Waited time.Duration // How long allocations and new contexts waited for it, in total.
}

// LockUse returns the use of the driver's global lock so far.
func (m *Machine) LockUse() LockUse {
	m.t.Helper()
	var use LockUse
	data, err := os.ReadFile(m.driverFile("lock"))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return use
	}
	m.must(err)
	// The file starts with the time at which the lock is next free.
	m.must(binary.Read(bytes.NewReader(data[8:]), binary.NativeEndian, &use))
	return use
}
