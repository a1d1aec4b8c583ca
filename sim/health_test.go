package sim

import (
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// The hardware check's assumptions print what NVML says of the first card.
func TestHealthFaultsShowInNVML(t *testing.T) {
	for _, test := range []struct {
		fault            testenv.Fault
		assumption, want string
	}{
		{testenv.HardwareThermal, "health", "throttle reasons 0x48"},
		{testenv.UncorrectedECC + " count=3", "memory_errors", "3 uncorrected, 3 in its lifetime"},
		{testenv.UncorrectedECC.On(1), "memory_errors", "0 uncorrected, 0 in its lifetime; remap pending 0, failed 0"},
		{testenv.OldECC, "memory_errors", "0 uncorrected, 1 in its lifetime"},
		{testenv.RemapPending, "memory_errors", "remap pending 1, failed 0"},
		{testenv.RemapFailed, "memory_errors", "remap pending 0, failed 1"},
		{testenv.RetirementPending, "memory_errors", "retirement pending 1"},
		{testenv.NeedsReset, "recovery_action", "action 1"},
		{testenv.FabricDegraded, "fabric_ready", "state 3, health mask 0xa9"},
		{testenv.NVLinksDown(0, 3), "nvlinks", "5 active"},
		{testenv.NVLinksDown(1, 1), "nvlinks", "7 active"},
		{testenv.NVLinksDown(1, 99), "nvlinks", "4 active"},
	} {
		m := testenv.NewMachine(t, testenv.Cards("3x4GiB"), testenv.Links("NV4"))
		m.SetFaults(test.fault)
		contains(t, assume(t, m, 0, "held", test.assumption)[test.assumption], test.want)
	}
}

func TestCUDAFailsToStartWhileNVMLWorks(t *testing.T) {
	for fault, want := range map[testenv.Fault]string{
		testenv.FabricNotStarted:      "CUDA_ERROR_SYSTEM_NOT_READY",
		testenv.FabricFailed.On(1):    "CUDA_ERROR_SYSTEM_NOT_READY",
		testenv.CUDAFailsToStart(804): "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
	} {
		m := testenv.NewMachine(t)
		m.SetFaults(fault)
		contains(t, m.Run(m.Command(m.Workload, "context")).Want(1).Stderr, want)
		equal(t, "cards that NVML shows", len(inspect(t, m)), 2)
	}
}

func TestTransientErrorCountsTheCallsOfAllProcesses(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("4GiB"))
	for range 2 {
		m.SetFaults(testenv.Fail("nvmlDeviceGetMemoryInfo", 999).After(1).Times(2))
		var got []string
		for range 4 {
			got = append(got, inspect(t, m)[0].Errors["memory"])
		}
		equal(t, "errors", got, []string{"", "Unknown Error", "Unknown Error", ""})
	}
}

func TestUnknownCard(t *testing.T) {
	m := testenv.NewMachine(t)
	m.SetFaults(testenv.Unknown(1))
	equal(t, "errors", inspect(t, m)[1].Errors, map[string]string{"handle": "Unknown Error"})
	m.Run(m.Command(m.Workload, "context")).Want(0)
	contains(t, m.Run(m.Command(m.Workload, "card=1", "context")).Want(1).Stderr, "CUDA_ERROR_UNKNOWN")
}

func TestProhibitedCardRefusesContexts(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("4GiB:prohibited"))
	contains(t, m.Run(m.Command(m.Workload, "context")).Want(1).Stderr, "CUDA_ERROR_DEVICE_UNAVAILABLE")
}

func TestResidentAndManagedMemoryAreNotListed(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("4GiB"))
	m.SetFaults(testenv.Resident("2GiB"))
	pid := m.Hold("test", "managed=1GiB").Cmd.Process.Pid
	c := inspect(t, m)[0]
	equal(t, "device memory", c.UsedMiB, 3072+contextMiB)
	equal(t, "processes", c.Compute, []process{{pid, contextMiB * mib}})
	contains(t, m.Run(m.Command(m.Workload, "alloc=1GiB")).Want(1).Stderr, "CUDA_ERROR_OUT_OF_MEMORY")
}

func TestComputeInstancesShareTheirGPUInstance(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("8GiB:mig=2:compute-instances=2"))
	m.Hold("test", "alloc=1GiB")
	var used []int
	for _, device := range inspect(t, m)[1:] {
		used = append(used, device.UsedMiB)
	}
	equal(t, "used by MIG device", used, []int{1024 + contextMiB, 1024 + contextMiB, 0, 0})
}

func TestUnusualProcessLists(t *testing.T) {
	list := func(driver testenv.Setting) ([]process, int) {
		m := testenv.NewMachine(t, driver)
		pid := m.Hold("first", "context").Cmd.Process.Pid
		m.Hold("second", "context")
		return inspect(t, m)[0].Compute, pid
	}
	// A reader that steps by 24 bytes takes the end of the first entry for the second one's ID.
	wide, pid := list(testenv.WideEntries)
	equal(t, "IDs in wide entries", []int{wide[0].PID, wide[1].PID}, []int{pid, 0})
	one, _ := list(testenv.OneProcess)
	equal(t, "one process", one, []process{{1 << 22, 2 * contextMiB * mib}})
}
