package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

var mounted = sync.OnceValues(procfs.NewDefaultFS)

// tableUsable reports whether /proc is that of this PID namespace. If it is not, its numbers name
// other processes, and only the process group is left to go by.
var tableUsable = sync.OnceValue(func() bool {
	self, err := procfs.Self()
	return err == nil && self.PID == os.Getpid()
})

// Namespace identifies this process's PID namespace. Processes with the same value mean the same
// by a process ID. It is 0 if that is unknown.
func Namespace() uint64 {
	var stat unix.Stat_t
	if unix.Stat("/proc/self/ns/pid", &stat) != nil {
		return 0
	}
	return stat.Ino
}

// InPIDNamespace reports whether this process's IDs differ from the host's.
func InPIDNamespace() bool {
	const firstNamespace = 0xEFFFFFFC // PROC_PID_INIT_INO
	return Namespace() != firstNamespace
}

// InGVisor reports whether this process runs in a gVisor sandbox, which shows the driver all its
// CUDA clients as one process, and keeps its file locks to itself.
func InGVisor() bool {
	// gVisor's kernel always claims to have been built at the same moment.
	var name unix.Utsname
	return unix.Uname(&name) == nil && unix.ByteSliceToString(name.Version[:]) == "#1 SMP Sun Jan 10 15:06:54 PST 2016"
}

// read returns one part of a process's entry in /proc, and whether it could be read.
func read[T any](id int, part func(procfs.Proc) (T, error)) (value T, ok bool) {
	fs, err := mounted()
	if err != nil || !tableUsable() {
		return value, false
	}
	proc, err := fs.Proc(id)
	if err != nil {
		return value, false
	}
	value, err = part(proc)
	return value, err == nil
}

func lookUp(pid int) (info, bool) {
	stat, ok := read(pid, procfs.Proc.Stat)
	return info{
		pid: pid, parent: stat.PPID, group: stat.PGRP, name: stat.Comm, resident: int64(stat.ResidentMemory()),
		zombie: stat.State == "Z" && stat.NumThreads <= 1, // The first thread may end before the others.
	}, ok
}

// processOf returns the process of a thread. It returns any other ID as it is.
func processOf(id int) int {
	if status, ok := read(id, procfs.Proc.NewStatus); ok && status.TGID != 0 {
		return status.TGID
	}
	return id
}

// environment returns the settings that a process was started with.
func environment(pid int) []string {
	env, _ := read(pid, procfs.Proc.Environ)
	return env
}

func hasLoadedCUDA(pid int) bool {
	maps, _ := read(pid, procfs.Proc.ProcMaps)
	return slices.ContainsFunc(maps, func(m *procfs.ProcMap) bool { return strings.HasPrefix(filepath.Base(m.Pathname), "libcuda.so") })
}

// survivesExec tells an inherited file from one that a runner holds for another of its tests.
func survivesExec(pid, fd int) bool {
	flags, ok := read(pid, func(proc procfs.Proc) (int64, error) {
		fdInfo, err := proc.FDInfo(strconv.Itoa(fd))
		if err != nil {
			return 0, err
		}
		return strconv.ParseInt(fdInfo.Flags, 8, 64)
	})
	return ok && flags&unix.O_CLOEXEC == 0
}

// adopted lists the children of this process's first thread, which is where orphans go.
func adopted() []int {
	return childrenOfThreads(os.Getpid(), procfs.Procs{{PID: os.Getpid()}})
}

func children(pid int) []int {
	threads, _ := procfs.AllThreads(pid)
	return childrenOfThreads(pid, threads)
}

func childrenOfThreads(pid int, threads procfs.Procs) (found []int) {
	if !tableUsable() {
		return nil
	}
	if !listsChildren() {
		all, _ := procfs.AllProcs()
		for _, other := range all {
			if stat, err := other.Stat(); err == nil && stat.PPID == pid {
				found = append(found, other.PID)
			}
		}
		return found
	}
	for _, thread := range threads {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread.PID)) // procfs lacks this file.
		for word := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(word); err == nil {
				found = append(found, child)
			}
		}
	}
	return found
}

// listsChildren reports whether the kernel has CONFIG_PROC_CHILDREN.
var listsChildren = sync.OnceValue(func() bool {
	return unix.Access("/proc/thread-self/children", unix.R_OK) == nil
})
