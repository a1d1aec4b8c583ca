package gpu

import (
	"os"
	"path/filepath"
	"testing"
)

func TestIntegratedCapacityLeavesAReserve(t *testing.T) {
	for meminfo, want := range map[string]int64{
		"MemTotal: 134217728 kB\nMemAvailable: 1024 kB\n": 112 << 10,
		"MemTotal: 268435456 kB\n":                        240 << 10,
		"MemTotal: 33554432 kB\n":                         28 << 10,
		"MemTotal: 4194304 kB\n":                          3 << 10,
		"MemTotal: 524288 kB\n":                           0,
		"MemFree: 4194304 kB\n":                           0,
	} {
		proc := t.TempDir()
		if err := os.WriteFile(filepath.Join(proc, "meminfo"), []byte(meminfo), 0o666); err != nil {
			t.Fatal(err)
		}
		if got := integratedCapacityMiB(proc); got != want {
			t.Errorf("with %q the capacity is %d MiB, want %d", meminfo, got, want)
		}
	}
	if got := integratedCapacityMiB(t.TempDir()); got != 0 {
		t.Errorf("with no meminfo the capacity is %d MiB, want 0", got)
	}
}
