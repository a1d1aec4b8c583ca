package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/gpuci/gpuci/internal/size"
)

// availableMemoryMiB is the host memory that tests may take: what the kernel has to spare, within
// the limits of this process's cgroup and its parents. It is 0 if unknown. root is "/".
func availableMemoryMiB(root string) int64 {
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return 0
	}
	var limits []int64
	if info, err := proc.Meminfo(); err == nil && info.MemAvailableBytes != nil {
		limits = append(limits, int64(*info.MemAvailableBytes))
	}
	for _, file := range cgroupLimitFiles(proc) {
		text, _ := os.ReadFile(filepath.Join(root, "sys/fs/cgroup", file))
		if bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			limits = append(limits, bytes)
		}
	}
	if len(limits) == 0 {
		return 0
	}
	return slices.Min(limits) / size.MiB
}

// cgroupLimitFiles lists the files that may limit this process's memory, in cgroup versions 1 and 2.
func cgroupLimitFiles(proc procfs.FS) []string {
	files := []string{"memory/memory.limit_in_bytes", "memory.max"}
	self, err := proc.Self()
	if err != nil {
		return files
	}
	groups, _ := self.Cgroups()
	for _, group := range groups {
		for path := group.Path; group.HierarchyID == 0 && path != filepath.Dir(path); path = filepath.Dir(path) {
			files = append(files, filepath.Join(path, "memory.max"))
		}
	}
	return files
}
