package sim

import (
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestCallsFail(t *testing.T) {
	for fault, want := range map[testenv.Fault][2]map[string]string{
		testenv.Lost(1):                                        {{}, {"handle": "GPU is lost"}},
		testenv.Unsupported("nvmlDeviceGetUtil"):               {{"utilisation": "Not Supported"}, {"utilisation": "Not Supported"}},
		testenv.Fail("nvmlDeviceGetMemoryInfo", 4) + " card=0": {{"memory": "Insufficient Permissions"}, {}},
	} {
		m := testenv.NewMachine(t)
		m.SetFaults(fault)
		cards := inspect(t, m)
		equal(t, string(fault), [2]map[string]string{cards[0].Errors, cards[1].Errors}, want)
	}
}

func TestDriverNotLoaded(t *testing.T) {
	m := testenv.NewMachine(t, "GPUCI_SIM_FAULTS=lost card=0; fail call=nvmlInit code=9")
	contains(t, m.Run(inspector(t, m)).Want(3).Stderr, "Driver Not Loaded")
}

func TestFaultsReachRunningProcesses(t *testing.T) {
	for fault, want := range map[testenv.Fault]string{
		testenv.Lost(0):             "CUDA_ERROR_UNKNOWN",
		testenv.Fail("kernel", 719): "CUDA_ERROR_LAUNCH_FAILED",
	} {
		m := testenv.NewMachine(t)
		p := m.Start(m.Command(m.Workload, "busy=1ms", "print=healthy", "wait", "busy=1ms"))
		p.Expect("healthy")
		m.SetFaults(fault)
		p.Release()
		contains(t, p.Wait().Want(1).Stderr, want)
	}
}

func TestHangLastsUntilRepaired(t *testing.T) {
	m := testenv.NewMachine(t)
	m.SetFaults(testenv.Hang("nvmlDeviceGetMemoryInfo"), testenv.Hang("kernel")+" card=1")
	call := m.Start(inspector(t, m))
	kernel := m.Start(m.Command(m.Workload, "card=1", "busy=1ms"))
	// Another card works meanwhile, which also gives the two hung processes time to end if they could.
	m.Run(m.Command(m.Workload, "busy=100ms")).Want(0)
	equal(t, "ended while hung", []bool{call.Ended(), kernel.Ended()}, []bool{false, false})
	m.SetFaults()
	call.Wait().Want(0)
	kernel.Wait().Want(0)
}

func TestDelay(t *testing.T) {
	m := testenv.NewMachine(t, "GPUCI_SIM_FAULTS=delay call=nvmlDeviceGetComputeRunningProcesses ms=50")
	start := time.Now()
	inspect(t, m)
	if took := time.Since(start); took < 100*time.Millisecond {
		t.Errorf("two delayed calls took %v", took)
	}
}
