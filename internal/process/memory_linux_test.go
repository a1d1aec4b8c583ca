package process

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAvailableMemoryKeepsWithinCgroups(t *testing.T) {
	root := t.TempDir()
	for _, step := range []struct {
		path, text       string
		available, limit int64
	}{
		{"proc/7/cgroup", "0::/ci/job\n", 0, 0},
		{"proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable:    8388608 kB\n", 8192, 0},
		{"sys/fs/cgroup/ci/job/memory.max", "max\n", 8192, 0},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n", 8192, 0},
		{"sys/fs/cgroup/ci/memory.max", "4294967296\n", 4096, 4096},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n", 1024, 1024},
	} {
		path := filepath.Join(root, step.path)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(step.text), 0o666); err != nil {
			t.Fatal(err)
		}
		_ = os.Symlink("7", filepath.Join(root, "proc/self")) // It exists after the first step.
		if got := availableMemoryMiB(root); got != step.available {
			t.Errorf("with %s: %d MiB, want %d", step.path, got, step.available)
		}
		if got, id := memoryLimit(root); got != step.limit || (id == 0) != (got == 0) {
			t.Errorf("with %s: a limit of %d MiB with the ID %d, want %d", step.path, got, id, step.limit)
		}
	}
}
