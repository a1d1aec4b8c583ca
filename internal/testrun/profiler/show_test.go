package profiler

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

func TestShow(t *testing.T) {
	p := profile.New()
	p.Tests = map[string]profile.Test{
		"a\tb":    {Unknown: "it skipped itself"},
		"cpu":     {PeakMiB: new(int64(0)), Seconds: 0.25},
		"failing": {Failure: "exit status 1"},
		"large": {
			Machine: profile.Machine{Card: "Example", CardMemoryMiB: 16000, Driver: "570.1", Method: record.ByDevice},
			PeakMiB: new(int64(9000)), GPUs: 2, Seconds: 12, CPUSeconds: 3.5, HostMemoryMiB: 700, Runs: make([]profile.Run, 5),
			Utilization: &record.Utilization{GPUMean: 40, GPUPeak: 99, MemoryMean: 5, MemoryPeak: 30},
		},
	}
	const want = `  PEAK MiB  CARDS  GPU % MEAN/PEAK  MEM % MEAN/PEAK  SECONDS  CPU SECONDS  HOST MiB  RUNS  TEST
      9000      2            40/99             5/30    12.00         3.50       700     5  large
         0      0                -                -     0.25         0.00         0     0  cpu
         ?      0                -                -     0.00         0.00         0     0  "a\tb" (it skipped itself)
         ?      0                -                -     0.00         0.00         0     0  failing (failed: exit status 1)

1 test on Example (16000 MiB), driver 570.1, method device
3 tests on an unknown card, method unknown
`
	var got strings.Builder
	if err := Show(&got, p, Orders["memory"]); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}
