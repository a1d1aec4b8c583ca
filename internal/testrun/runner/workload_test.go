package runner

import (
	"strconv"
	"testing"

	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func TestAnIntegratedGPUIsPlannedAsOnePool(t *testing.T) {
	tests, needs := make([]suite.Test, 4), make([]need, 4)
	for i := range tests {
		tests[i].Name = strconv.Itoa(i)
		needs[i].Rule = rules.Rule{Group: rules.Shared, GPUs: 1, MemoryMiB: 2000, HostMemoryMiB: 2000, Seconds: 1}
	}
	for integrated, want := range map[bool]float64{false: 1, true: 2} {
		cards := []schedule.Capacity{{MemoryMiB: 8000, Integrated: integrated}}
		w := newWorkload(tests, needs, &Options{Jobs: 4, CPUs: 4, HostMemoryMiB: 64000}, cards, false)
		if got := w.plan.Seconds; got != want {
			t.Errorf("integrated %t: the plan takes %g s, want %g", integrated, got, want)
		}
	}
}
