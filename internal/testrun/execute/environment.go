package execute

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
)

// What a test is told.
const (
	NameVariable    = "GPUCI_TEST_NAME"
	groupVariable   = "GPUCI_TEST_GROUP"
	attemptVariable = "GPUCI_TEST_ATTEMPT"
	budgetVariable  = "GPUCI_BUDGET_MIB"
)

// AllocatorSettings stop JAX, TensorFlow and Paddle from taking most of a card at their start. Every
// test gets them, also while it is profiled, unless the user has set them.
var AllocatorSettings = []string{
	"XLA_PYTHON_CLIENT_PREALLOCATE=false",
	"TF_FORCE_GPU_ALLOW_GROWTH=true",
	"FLAGS_allocator_strategy=auto_growth",
}

// Environment returns the environment of a process that sees these of the held cards, in this order.
// It adds to a base, or to this process's environment if that is nil. Each call picks a new port.
func (h *Hold) Environment(base []string, cards []*gpu.Device) []string {
	if base == nil {
		base = os.Environ()
	}
	// Of two settings the later wins.
	env := slices.Concat(AllocatorSettings, base, h.portSetting(base), []string{
		NameVariable + "=" + strings.ReplaceAll(h.test.Name, "\x00", ""),
		groupVariable + "=" + string(h.group()),
	})
	if h.host.options.StateDir != "" {
		env = append(env, ledger.FolderVariable+"="+h.host.ledger.Path())
	}
	if h.lease == nil {
		if h.host.options.HideGPU {
			env = append(env, gpu.MaskVariable+"="+gpu.EmptyMask)
		}
		return process.LastSettings(env)
	}
	if budget := cmp.Or(h.budgetMiB(), smallestCapacity(cards)); budget > 0 {
		env = append(env, budgetVariable+"="+strconv.FormatInt(budget, 10))
	}
	if h.byIndex(base) {
		env = append(env, gpu.OrderSetting, gpu.MaskVariable+"="+gpu.IndexMask(cards))
	} else {
		env = append(env, gpu.MaskVariable+"="+gpu.Mask(cards))
	}
	return process.LastSettings(append(env, ledger.LeaseVariable+"="+h.lease.ID()))
}

func (h *Hold) byIndex(env []string) bool {
	return h.host.options.DeviceIDs == ByIndex && h.machine.numbered && len(h.host.Faults()) == 0 && !underMPS(env)
}

// underMPS reports whether CUDA would go through an MPS daemon, which renumbers the cards.
func underMPS(env []string) bool {
	folder, _ := process.Getenv(env, "CUDA_MPS_PIPE_DIRECTORY")
	_, err := os.Stat(filepath.Join(cmp.Or(folder, "/tmp/nvidia-mps"), "control"))
	return err == nil
}

// portVariable is where PyTorch's processes meet. Tests that fall back on one default port clash.
const portVariable = "MASTER_PORT"

// portSetting picks a free port, unless the environment has one.
func (h *Hold) portSetting(env []string) []string {
	if port, _ := process.Getenv(env, portVariable); port != "" || isOneOfSeveralRanks(env) {
		return nil
	}
	for range 8 {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			break // A sandbox with no network has no clashes either.
		}
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		_ = listener.Close()
		// The kernel may offer a port again while the test that got it has not bound it yet.
		if _, taken := h.host.ports.LoadOrStore(port, h); !taken {
			return []string{portVariable + "=" + port}
		}
	}
	return nil
}

// isOneOfSeveralRanks reports whether a launcher started this process beside others, with which it
// must agree on a port.
func isOneOfSeveralRanks(env []string) bool {
	return slices.ContainsFunc([]string{"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, func(name string) bool {
		text, _ := process.Getenv(env, name)
		ranks, _ := strconv.Atoi(text)
		return ranks > 1
	})
}

func smallestCapacity(cards []*gpu.Device) int64 {
	smallest := cards[0].CapacityMiB
	for _, card := range cards {
		smallest = min(smallest, card.CapacityMiB)
	}
	return smallest
}
