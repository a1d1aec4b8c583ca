package runner

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/gpuci/gpuci/internal/size"
)

var (
	memAvailable = regexp.MustCompile(`(?m)^MemAvailable:\s+(\d+) kB`)
	ownCgroup    = regexp.MustCompile(`(?m)^0::(/.*)$`)
	plainNumber  = regexp.MustCompile(`^(\d+)`)
)

// availableMemoryMiB is the host memory that tests may take: what the kernel has to spare, within
// the limits of this process's cgroup and its parents. It is 0 if unknown. root is "/".
func availableMemoryMiB(root string) int64 {
	var limits []int64
	add := func(path string, pattern *regexp.Regexp, unit int64) {
		if number, err := strconv.ParseInt(find(filepath.Join(root, path), pattern), 10, 64); err == nil {
			limits = append(limits, number/(size.MiB/unit))
		}
	}
	add("proc/meminfo", memAvailable, size.KiB)
	add("sys/fs/cgroup/memory/memory.limit_in_bytes", plainNumber, 1)
	for group := filepath.Clean("/" + find(filepath.Join(root, "proc/self/cgroup"), ownCgroup)); ; group = filepath.Dir(group) {
		add(filepath.Join("sys/fs/cgroup", group, "memory.max"), plainNumber, 1)
		if group == "/" {
			break
		}
	}
	if len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}

// find returns a pattern's first group in a file, or "".
func find(path string, pattern *regexp.Regexp) string {
	text, _ := os.ReadFile(path)
	if match := pattern.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}
