package process

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/gpuci/gpuci/internal/size"
)

// AvailableMemoryMiB is the host memory that tests may take: what the kernel has to spare, within
// MemoryLimit. It is 0 if unknown.
func AvailableMemoryMiB() int64 { return availableMemoryMiB("/") }

// MemoryLimit returns the lowest memory limit of this process's cgroup and its parents, or 0 if there
// is none. All the processes under that limit get the same ID, whatever their namespaces.
func MemoryLimit() (mib int64, id uint64) { return memoryLimit("/") }

func availableMemoryMiB(root string) int64 {
	limit, _ := memoryLimit(root)
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return limit
	}
	info, err := proc.Meminfo()
	if err != nil || info.MemAvailableBytes == nil {
		return limit
	}
	spare := int64(*info.MemAvailableBytes) / size.MiB
	return min(spare, cmp.Or(limit, spare))
}

func memoryLimit(root string) (mib int64, id uint64) {
	const unlimited = 1 << 60 // Version 1 of cgroups shows the lack of a limit as a number above this.
	for _, file := range cgroupLimitFiles(root) {
		path := filepath.Join(root, "sys/fs/cgroup", file)
		text, _ := os.ReadFile(path)
		bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		var folder syscall.Stat_t
		if err == nil && bytes < unlimited && (mib == 0 || bytes/size.MiB <= mib) && syscall.Stat(filepath.Dir(path), &folder) == nil {
			mib, id = bytes/size.MiB, folder.Ino
		}
	}
	return mib, id
}

// cgroupLimitFiles lists the files that may limit this process's memory, in cgroup versions 1 and 2.
// The outermost come last.
func cgroupLimitFiles(root string) (files []string) {
	if proc, err := procfs.NewFS(filepath.Join(root, "proc")); err == nil {
		self, _ := proc.Self()
		groups, _ := self.Cgroups()
		for _, group := range groups {
			for path := group.Path; group.HierarchyID == 0 && path != filepath.Dir(path); path = filepath.Dir(path) {
				files = append(files, filepath.Join(path, "memory.max"))
			}
		}
	}
	return append(files, "memory/memory.limit_in_bytes", "memory.max")
}
