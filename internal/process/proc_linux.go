package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// procUsable reports whether /proc is that of this PID namespace. If it is not, its numbers name
// other processes, and only the process group is left to go by.
var procUsable = sync.OnceValue(func() bool {
	self, err := os.Readlink("/proc/self")
	return err == nil && self == strconv.Itoa(os.Getpid())
})

// InPIDNamespace reports whether this process's IDs differ from the host's.
func InPIDNamespace() bool {
	const firstNamespace = 0xEFFFFFFC // PROC_PID_INIT_INO
	var stat unix.Stat_t
	return unix.Stat("/proc/self/ns/pid", &stat) != nil || stat.Ino != firstNamespace
}

func readProc(pid int, file string) ([]byte, error) {
	if !procUsable() {
		return nil, os.ErrNotExist
	}
	// Samplers read these often, and os.ReadFile would offer each to the runtime's poller.
	fd, err := unix.Open(fmt.Sprintf("/proc/%d/%s", pid, file), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	opened := os.NewFile(uintptr(fd), file)
	defer func() { _ = opened.Close() }()
	const usualSize = 2048
	text := bytes.NewBuffer(make([]byte, 0, usualSize))
	_, err = text.ReadFrom(opened)
	return text.Bytes(), err
}

// info is a process's entry in /proc.
type info struct {
	pid      int // of the process, also when a thread was asked for
	parent   int
	name     string
	resident int64 // bytes
	zombie   bool
}

func readInfo(id int) (info, bool) {
	text, err := readProc(id, "status")
	var i info
	threads := 0
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch key {
		case "Name":
			i.name = value
		case "State":
			i.zombie = strings.HasPrefix(value, "Z")
		case "Tgid":
			i.pid, _ = strconv.Atoi(value)
		case "PPid":
			i.parent, _ = strconv.Atoi(value)
		case "Threads":
			threads, _ = strconv.Atoi(value)
		case "VmRSS":
			kib, _ := strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
			i.resident = kib << 10
		}
	}
	i.zombie = i.zombie && threads <= 1 // The first thread may end before the others.
	return i, err == nil && i.pid != 0
}

// adopted lists the children of this process's first thread, which is where orphans go.
func adopted() []int {
	self := os.Getpid()
	return childrenOfThreads(self, []int{self})
}

func children(pid int) []int {
	return childrenOfThreads(pid, numbersIn(fmt.Sprintf("/proc/%d/task", pid)))
}

func childrenOfThreads(pid int, threads []int) []int {
	var found []int
	if !listsChildren() {
		for _, other := range numbersIn("/proc") {
			if i, ok := readInfo(other); ok && i.parent == pid {
				found = append(found, other)
			}
		}
		return found
	}
	for _, thread := range threads {
		text, _ := readProc(pid, fmt.Sprintf("task/%d/children", thread))
		found = append(found, numbers(strings.Fields(string(text)))...)
	}
	return found
}

// listsChildren reports whether the kernel has CONFIG_PROC_CHILDREN.
var listsChildren = sync.OnceValue(func() bool {
	return unix.Access("/proc/thread-self/children", unix.R_OK) == nil
})

func numbersIn(folder string) []int {
	dir, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(0)
	return numbers(names)
}

func numbers(words []string) []int {
	var found []int
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			found = append(found, n)
		}
	}
	return found
}

func hasSetting(pid int, setting string) bool {
	env, _ := readProc(pid, "environ")
	return bytes.Contains(env, []byte(setting+"\x00"))
}
