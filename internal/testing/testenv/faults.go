package testenv

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// A Fault is a line in the simulated driver's fault language, such as "flip card=0 offset=1MiB bit=3".
// docs/simulator.md lists them all.
type Fault string

// NeverFree keeps the memory of ended processes in use until the fault is taken away.
const NeverFree Fault = "late-free"

// LateFree keeps the memory of an ended process in use for a while.
func LateFree(d time.Duration) Fault { return Fault(fmt.Sprintf("late-free ms=%d", d.Milliseconds())) }

// Lost makes the card with that NVML index fall off the bus.
func Lost(card int) Fault { return Fault(fmt.Sprintf("lost card=%d", card)) }

// Hang blocks the calls whose names start so ("nvml", "nvmlDeviceGetMemoryInfo", or "kernel" for
// running kernels) until the fault is taken away.
func Hang(call string) Fault { return Fault("hang call=" + call) }

// Unsupported makes the calls whose names start so say that they are not supported.
func Unsupported(call string) Fault { return Fault("unsupported call=" + call) }

// Fail makes the calls whose names start so return an error code.
func Fail(call string, code int) Fault { return Fault(fmt.Sprintf("fail call=%s code=%d", call, code)) }

// SetFaults replaces the machine's faults, for running processes too. With none it mends the machine.
func (m *Machine) SetFaults(faults ...Fault) {
	m.t.Helper()
	var text strings.Builder
	for _, fault := range faults {
		fmt.Fprintln(&text, fault)
	}
	m.must(renameio.WriteFile(m.driverFile("faults"), []byte(text.String()), os.FileMode(0o644),
		renameio.IgnoreUmask(), renameio.WithTempDir(m.Dir)))
}
