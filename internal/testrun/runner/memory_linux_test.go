package runner

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func TestAvailableMemoryKeepsWithinCgroups(t *testing.T) {
	root := t.TempDir()
	for _, step := range []struct {
		path, text string
		want       int64
	}{
		{"proc/7/cgroup", "0::/ci/job\n", 0},
		{"proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable:    8388608 kB\n", 8192},
		{"sys/fs/cgroup/ci/job/memory.max", "max\n", 8192},
		{"sys/fs/cgroup/ci/memory.max", "4294967296\n", 4096},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n", 1024},
	} {
		path := filepath.Join(root, step.path)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(step.text), 0o666); err != nil {
			t.Fatal(err)
		}
		_ = os.Symlink("7", filepath.Join(root, "proc/self")) // It exists after the first step.
		if got := availableMemoryMiB(root); got != step.want {
			t.Errorf("with %s: %d MiB, want %d", step.path, got, step.want)
		}
	}
}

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
