package gpu

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

func TestVisible(t *testing.T) {
	cards := []*Device{{Card: inventory.Card{Index: 0, UUID: "GPU-aa1"}}, {Card: inventory.Card{Index: 1, UUID: "GPU-ab2"}}, {Card: inventory.Card{Index: 2, UUID: "MIG-c"}}, {Card: inventory.Card{Index: 2, UUID: "MIG-d"}}}
	for mask, want := range map[string]string{
		"": "", "-1": "", "1,0": "GPU-ab2,GPU-aa1", "0,7,1": "GPU-aa1", "0,,1": "GPU-aa1", " 1 , 1,0": "GPU-ab2,GPU-aa1", //nolint:gocritic // The spaces are the case.
		"GPU-AB": "GPU-ab2", "GPU-a": "", "MIG-d,2": "MIG-d,MIG-c", "all": "",
	} {
		if got := Mask(Visible(cards, mask)); got != want {
			t.Errorf("mask %q shows %q, want %q", mask, got, want)
		}
	}
}

func TestDistinctNeverAddsUnavailableOrRepeatedMemory(t *testing.T) {
	got := distinct([]nvml.ProcessInfo{{Pid: 1, UsedGpuMemory: 5}, {Pid: 2, UsedGpuMemory: math.MaxUint64}, {Pid: 1, UsedGpuMemory: 5}})
	if diff := cmp.Diff([]Process{{1, 5}, {2, 0}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestGuardGivesUpAndLeavesOneThreadBehind(t *testing.T) {
	driver, release := &Driver{timeout: time.Millisecond}, make(chan int)
	defer close(release)
	if _, err := guard(driver, "first", func() int { return <-release }); !errors.Is(err, ErrHung) {
		t.Errorf("the hung call gave %v", err)
	}
	if _, err := guard(driver, "second", func() int { t.Error("a second call was made"); return 0 }); !errors.Is(err, ErrHung) {
		t.Errorf("the next call gave %v", err)
	}
}
