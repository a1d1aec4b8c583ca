package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Machine is a simulated driver and a ledger that no other test shares.
type Machine struct {
	// Dir is a scratch folder that every user can write to. It is in /dev/shm, so that Bazel's
	// sandboxes share it.
	Dir string
	// StateDir is the GPUCI_STATE_DIR of the machine's processes. It does not exist at first.
	StateDir string
	// Workload is the path of the scriptable CUDA program.
	Workload string

	t        testing.TB
	settings []string
}

// A Setting is a NAME=VALUE for every process of a machine. docs/development/simulator.md lists the driver's.
type Setting string

// Cards describes the cards in NVML's order, each as [COUNTx]SIZE[:OPTION]..., or as "none". The
// default is "2x16GiB".
func Cards(cards ...string) Setting { return Setting("GPUCI_SIM_CARDS=" + strings.Join(cards, ",")) }

// Links gives one nvidia-smi label for every pair of cards, or the rows of a matrix.
func Links(rows ...string) Setting { return Setting("GPUCI_SIM_LINKS=" + strings.Join(rows, ";")) }

// The ways in which drivers report processes.
const (
	LocalPIDs       Setting = "GPUCI_SIM_PROCESSES=local"
	HostPIDs        Setting = "GPUCI_SIM_PROCESSES=host-pids"
	ZeroMemory      Setting = "GPUCI_SIM_PROCESSES=zero-memory"
	ThreadIDs       Setting = "GPUCI_SIM_PROCESSES=thread-ids"
	NotAvailable    Setting = "GPUCI_SIM_PROCESSES=not-available"
	HiddenProcesses Setting = "GPUCI_SIM_PROCESSES=hidden"
)

// Two more ways, which Drivers leaves out because a test must be written for them.
const (
	// WideEntries is drivers 535.43 to 535.86, whose process entries take 32 bytes and not 24.
	WideEntries Setting = "GPUCI_SIM_PROCESSES=wide-entries"
	// OneProcess is gVisor, where all clients are listed as one process that matches none.
	OneProcess Setting = "GPUCI_SIM_PROCESSES=one-process"
)

// Drivers holds every common way of reporting processes, by name.
var Drivers = map[string]Setting{
	"local": LocalPIDs, "host-pids": HostPIDs, "zero-memory": ZeroMemory,
	"thread-ids": ThreadIDs, "not-available": NotAvailable, "hidden": HiddenProcesses,
}

// Variables for the environment of one process: the list that it shows up in. An Outsider is
// reported as if it were in another PID namespace.
const (
	Graphics = "GPUCI_SIM_CLIENT=graphics"
	MPS      = "GPUCI_SIM_CLIENT=mps"
	Outsider = "GPUCI_SIM_CLIENT=outsider"
)

// Label returns the variable that names a process in the Record. Without it, a process goes by its
// GPUCI_TEST_NAME or TEST_TARGET.
func Label(name string) string { return "GPUCI_SIM_LABEL=" + name }

// NewMachine makes a machine that lasts as long as the test.
func NewMachine(tb testing.TB, settings ...Setting) *Machine {
	tb.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "gpuci-test-")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	m := machineAt(tb, dir)
	tb.Cleanup(m.killSurvivors)
	for _, setting := range settings {
		m.settings = append(m.settings, string(setting))
	}
	m.must(os.Mkdir(m.driverFile(""), 0o777))
	m.must(os.Chmod(m.driverFile(""), 0o777))
	m.must(os.Chmod(dir, 0o777))
	return m
}

func machineAt(tb testing.TB, dir string) *Machine {
	tb.Helper()
	m := &Machine{Dir: dir, StateDir: filepath.Join(dir, "ledger"), Workload: Workload(tb), t: tb}
	m.settings = []string{
		"LD_LIBRARY_PATH=" + DriverDir(tb),
		"GPUCI_SIM_STATE=" + m.driverFile(""),
		"GPUCI_STATE_DIR=" + m.StateDir,
	}
	return m
}

func (m *Machine) driverFile(name string) string { return filepath.Join(m.Dir, "driver", name) }

func (m *Machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// Vars returns just the variables that put a process on this machine, as for --test_env.
func (m *Machine) Vars() []string { return slices.Clone(m.settings) }

// Env returns the whole environment of a process on this machine: the test's own, without what
// CI, Bazel or a wrapper around the test put there, then Vars, then extra. Each name appears once.
func (m *Machine) Env(extra ...string) []string {
	env := slices.DeleteFunc(os.Environ(), isOuter)
	// A program built with the race detector would otherwise sleep for a second as it exits.
	quickExit := "GORACE=" + strings.TrimSpace("atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	for _, variable := range slices.Concat([]string{quickExit}, m.settings, extra) {
		name, _, _ := strings.Cut(variable, "=")
		env = append(slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") }), variable)
	}
	return env
}

func isOuter(variable string) bool {
	return slices.ContainsFunc([]string{
		"CI=", "GPUCI_", "CUDA_", "TEST_", "TESTBRIDGE_", "XML_OUTPUT_FILE=", "BAZEL_TEST=", "GO_TEST_",
		"BUILD_WORKING_DIRECTORY=", "BUILD_WORKSPACE_DIRECTORY=",
		"XLA_PYTHON_CLIENT_", "TF_FORCE_GPU_ALLOW_GROWTH=", "FLAGS_allocator_strategy=", "MASTER_PORT=",
	}, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// UUIDs returns the UUIDs of the whole cards, in PCI order.
func (m *Machine) UUIDs() []string {
	m.t.Helper()
	list := m.Command(m.Workload, "uuids")
	list.Env = slices.DeleteFunc(m.Env("CUDA_DEVICE_ORDER=PCI_BUS_ID"), func(v string) bool {
		return strings.HasPrefix(v, "CUDA_VISIBLE_DEVICES=")
	})
	return strings.FieldsFunc(m.Run(m.quickly(list)).Want(0).Stdout, func(r rune) bool { return r == ',' || r == '\n' })
}
