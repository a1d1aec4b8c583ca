package measure

import (
	"os"
	"testing"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

func TestACardThatCUDALeavesOutIsMissedOnlyIfAllWereAskedFor(t *testing.T) {
	lost := func(devices []int) []string {
		r := &run{Options: Options{Devices: devices}, report: &bandwidth.Report{Cards: []*bandwidth.Card{{}}}}
		r.noteLostCards([]*gpu.Device{{Card: inventory.Card{Index: 0}}, {Card: inventory.Card{Index: 1}, Err: gpu.ErrLost}})
		return r.report.Lost
	}
	t.Setenv(gpu.MaskVariable, "0")
	if got := lost(nil); got != nil {
		t.Errorf("under a mask: %q", got)
	}
	if err := os.Unsetenv(gpu.MaskVariable); err != nil {
		t.Fatal(err)
	}
	if got := lost([]int{0}); got != nil {
		t.Errorf("with --device: %q", got)
	}
	if got := lost(nil); len(got) != 1 || got[0] != "NVML's GPU 1: the GPU is lost" {
		t.Errorf("with every card: %q", got)
	}
}
