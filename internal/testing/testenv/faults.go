package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A Fault is a line in the simulated driver's fault language, such as "flip card=0 offset=1MiB bit=3".
// sim/machine/faults.h lists them all.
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

// Unknown makes a card answer every call with error 999, as dead cards often do.
func Unknown(card int) Fault { return Fault("fail").On(card) }

// CUDAFailsToStart makes cuInit return an error code, such as 802 or 803. NVML still works.
func CUDAFailsToStart(code int) Fault { return Fail("cuInit", code) }

// Resident takes memory, such as "5GiB", that belongs to no process, as page cache does on GH200.
func Resident(size string) Fault { return Fault("resident size=" + size) }

// Faults that only NVML's health queries show. Each affects all cards, unless On names one.
const (
	IdleClock         Fault = "throttle reasons=0x1"
	PowerCap          Fault = "throttle reasons=0x4"
	HardwareSlowdown  Fault = "throttle reasons=0x8"
	SoftwareThermal   Fault = "throttle reasons=0x20"
	HardwareThermal   Fault = "throttle reasons=0x48"
	PowerBrake        Fault = "throttle reasons=0x88"
	UncorrectedECC    Fault = "ecc"
	OldECC            Fault = "old-ecc" // An error whose row was remapped before the driver was loaded.
	RemapPending      Fault = "remap-pending"
	RemapFailed       Fault = "remap-failed"
	RetirementPending Fault = "retirement-pending"
	NeedsReset        Fault = "recovery action=1"
	FabricDegraded    Fault = "fabric mask=0xa9"
)

// Faults of the NVSwitch fabric that also make cuInit return 802.
const (
	FabricNotStarted Fault = "fabric state=not-started"
	FabricInProgress Fault = "fabric state=in-progress"
	FabricFailed     Fault = "fabric code=999"
)

// PeerCopiesHang blocks copies between cards, while all other work goes on.
const PeerCopiesHang Fault = "hang call=copy-peer"

// NVLinksDown makes a card's first links inactive. A link to another card goes down at both ends.
func NVLinksDown(card, count int) Fault {
	return Fault(fmt.Sprintf("nvlink-down count=%d", count)).On(card)
}

// On limits a fault to the card with that NVML index.
func (f Fault) On(card int) Fault { return Fault(fmt.Sprintf("%s card=%d", f, card)) }

// Times makes a Fail or Unknown fault transient: it affects that many calls, of all processes together.
func (f Fault) Times(calls int) Fault { return Fault(fmt.Sprintf("%s times=%d", f, calls)) }

// After lets that many calls succeed before a Fail or Unknown fault begins.
func (f Fault) After(calls int) Fault { return Fault(fmt.Sprintf("%s after=%d", f, calls)) }

// SetFaults replaces the machine's faults, for running processes too. With none it repairs the machine.
// Times and After count calls from here on.
func (m *Machine) SetFaults(faults ...Fault) {
	m.t.Helper()
	counters, err := filepath.Glob(m.driverFile("calls-*"))
	m.must(err)
	for _, counter := range counters {
		m.must(os.Remove(counter))
	}
	var text strings.Builder
	for _, fault := range faults {
		fmt.Fprintln(&text, fault)
	}
	draft := m.driverFile("faults.draft")
	m.must(os.WriteFile(draft, []byte(text.String()), 0o644))
	m.must(os.Chmod(draft, 0o644)) // Another user may read it, whatever the umask.
	m.must(os.Rename(draft, m.driverFile("faults")))
}
