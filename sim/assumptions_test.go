package sim

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// assume tests assumptions on a machine, and returns the name and notes of those with that outcome.
func assume(t *testing.T, m *testenv.Machine, status int, outcome string, names ...string) map[string]string {
	notes := map[string]string{}
	result := m.Run(m.Command(testenv.File(t, "hardware/assumptions/assumptions"), names...)).Want(status)
	for line := range strings.Lines(result.Stdout) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); fields[0] == outcome {
			notes[fields[1]] = fields[3]
		}
	}
	return notes
}

func TestEveryAssumptionHolds(t *testing.T) {
	t.Parallel()
	m := testenv.NewMachine(t, testenv.Cards("8GiB", "4GiB:bandwidth=1000", "4GiB"), testenv.Links("NV2"))
	untested := assume(t, m, 0, "untested", "--fault-kernels")
	delete(untested, "processes_in_namespace") // Not every machine allows namespaces.
	equal(t, "untested", untested, map[string]string{
		"integrated_gpu": "the GPU is not integrated", "mig_instance": "the card is not in MIG mode",
	})
	equal(t, "left on the cards", len(m.Record().Live()), 0)
}

// A call that no assumption makes would never be compared with a real driver.
func TestAssumptionsMakeEveryCall(t *testing.T) {
	symbols := func(path string, defined bool) (names []string) {
		file, err := elf.Open(testenv.File(t, path))
		must(t, err)
		defer file.Close()
		all, err := file.DynamicSymbols()
		must(t, err)
		for _, symbol := range all {
			if (symbol.Section != elf.SHN_UNDEF) == defined {
				names = append(names, symbol.Name)
			}
		}
		return names
	}
	called := symbols("hardware/assumptions/assumptions", false)
	for _, library := range []string{"sim/libcuda.so.1", "sim/libnvidia-ml.so.1"} {
		offered := symbols(library, true)
		if len(offered) == 0 {
			t.Errorf("%s offers no call", library)
		}
		for _, name := range offered {
			if !slices.Contains(called, name) {
				t.Errorf("no assumption calls %s", name)
			}
		}
	}
}

func TestAssumptionsHoldOnUnusualCards(t *testing.T) {
	for card, name := range map[string]string{
		"8GiB:integrated": "integrated_gpu", "8GiB:mig=2": "mig_instance",
		"8GiB:exclusive-process": "compute_mode", "8GiB:init=4MiB": "memory_initialisation",
	} {
		equal(t, "held on "+card, len(assume(t, testenv.NewMachine(t, testenv.Cards(card)), 0, "held", name)), 1)
	}
	switched := testenv.NewMachine(t, testenv.Cards("4x8GiB:idle-nvlinks=2"), testenv.Links("NVS12"))
	equal(t, "on a switch", assume(t, switched, 0, "held", "nvlinks"), map[string]string{"nvlinks": "12 active"})
	degraded := testenv.NewMachine(t, "GPUCI_SIM_FAULTS=pcie width=4; throttle reasons=0x20")
	contains(t, assume(t, degraded, 0, "held", "health")["health"], "PCIe 4 x4 of 4 x16, throttle reasons 0x20")
}

func TestAssumptionsAllowForMemoryThatIsFreedLate(t *testing.T) {
	t.Parallel()
	m := testenv.NewMachine(t)
	m.SetFaults(testenv.LateFree(100*time.Millisecond), "delay call=cuDevicePrimaryCtxRetain ms=100")
	equal(t, "held", len(assume(t, m, 0, "held", "processes_need_context", "processes_reported")), 2)
}

func TestAssumptionsNameTheDriversReporting(t *testing.T) {
	t.Parallel()
	for name, driver := range testenv.Drivers {
		note := assume(t, testenv.NewMachine(t, driver), 0, "held", "processes_reported")["processes_reported"]
		if !slices.Contains(strings.Split(strings.TrimPrefix(note, "reports as "), ","), name) {
			t.Errorf("on a %s driver: %s", name, note)
		}
	}
}

func TestKernelsFaultOnlyOnRequest(t *testing.T) {
	untested := assume(t, testenv.NewMachine(t), 0, "untested", "illegal_address", "peer_kernel")
	contains(t, untested["illegal_address"], "needs --fault-kernels")
	contains(t, untested["peer_kernel"], "needs --fault-kernels")
}

// gVisor lists all processes as one, and refuses the driver calls that it does not know.
func TestAssumptionsAllowForASandbox(t *testing.T) {
	t.Parallel()
	m := testenv.NewMachine(t, testenv.OneProcess)
	m.SetFaults(testenv.Unsupported("nvmlDeviceGetTemperature"), testenv.Fail("nvmlDeviceGetMaxPcie", 4))
	untested := assume(t, m, 0, "untested", "processes_apart", "processes_reported", "processes_need_context", "state_readable", "health")
	equal(t, "untested", untested, map[string]string{
		"processes_apart": "all processes are listed as one, as under gVisor",
		"state_readable":  "not supported here", "health": "not permitted here",
	})
}

func TestAssumptionsReadWideEntries(t *testing.T) {
	equal(t, "held", len(assume(t, testenv.NewMachine(t, testenv.WideEntries), 0, "held", "processes_apart")), 1)
}

func TestAssumptionsCanBreak(t *testing.T) {
	for fault, want := range map[string][2]string{
		"slow factor=0.5":                {"rated_peak", "rate / peak is 0.4"},
		"flip call=copy-peer offset=3B":  {"peer_copy", "ReadFloat(to) is 28, not 7"},
		"fail call=cuMemAlloc code=999":  {"memory_after_kill", "is 999, not 0"},
		"unsupported call=nvmlDeviceGet": {"nvml_handles", "is 3, not 0"},
	} {
		m := testenv.NewMachine(t, testenv.Setting("GPUCI_SIM_FAULTS="+fault))
		contains(t, assume(t, m, 1, "broken", want[0])[want[0]], want[1])
	}
}
