package process

import (
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

func tableUsable() bool { return true }

// Namespace identifies this process's PID namespace. Windows has one.
func Namespace() uint64 { return 1 }

// InPIDNamespace reports whether this process's IDs differ from the host's.
func InPIDNamespace() bool { return false }

// InGVisor reports whether this process runs in a gVisor sandbox.
func InGVisor() bool { return false }

// withProcess reports whether the process could be opened.
func withProcess(pid int, use func(windows.Handle)) bool {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if err == nil {
		use(process)
		_ = windows.CloseHandle(process)
	}
	return err == nil
}

func lookUp(pid int) (i info, ok bool) {
	ok = withProcess(pid, func(process windows.Handle) {
		var path [windows.MAX_PATH * 4]uint16
		_ = windows.QueryFullProcessImageName(process, 0, &path[0], new(uint32(len(path))))
		state, _ := windows.WaitForSingleObject(process, 0)
		i = info{
			pid: pid, parent: parentOf(process), name: filepath.Base(windows.UTF16ToString(path[:])),
			resident: int64(memoryOf(process).resident), zombie: state == windows.WAIT_OBJECT_0,
		}
	})
	return i, ok
}

// parentOf returns 0 for an orphan. A process keeps its dead parent's ID, which Windows soon gives to
// another process, so a parent that is younger than its child is a stranger.
func parentOf(process windows.Handle) (pid int) {
	var basics windows.PROCESS_BASIC_INFORMATION
	if windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&basics), uint32(unsafe.Sizeof(basics)), nil) != nil {
		return 0
	}
	withProcess(int(basics.InheritedFromUniqueProcessId), func(parent windows.Handle) {
		if createdAt(parent) <= createdAt(process) {
			pid = int(basics.InheritedFromUniqueProcessId)
		}
	})
	return pid
}

func createdAt(process windows.Handle) int64 {
	var created, unused windows.Filetime
	_ = windows.GetProcessTimes(process, &created, &unused, &unused, &unused)
	return created.Nanoseconds()
}

// memoryCounters is PROCESS_MEMORY_COUNTERS.
type memoryCounters struct {
	_                      [2]uint32
	peakResident, resident uintptr
	_                      [6]uintptr
}

func memoryOf(process windows.Handle) (counters memoryCounters) {
	_, _, _ = getProcessMemory.Call(uintptr(process), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters))
	return counters
}

func children(pid int) (found []int) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		if int(entry.ParentProcessID) != pid {
			continue
		}
		if child, ok := lookUp(int(entry.ProcessID)); ok && child.parent == pid {
			found = append(found, child.pid)
		}
	}
	return found
}

// processOf returns its argument: the Windows driver never lists threads.
func processOf(id int) int { return id }

// environment returns nothing: Windows has no documented way to read another process's variables.
func environment(int) []string { return nil }

func hasLoadedCUDA(pid int) bool {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPMODULE, uint32(pid))
	if err != nil {
		return false
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	entry := windows.ModuleEntry32{Size: uint32(windows.SizeofModuleEntry32)}
	for err = windows.Module32First(snapshot, &entry); err == nil; err = windows.Module32Next(snapshot, &entry) {
		if strings.EqualFold(windows.UTF16ToString(entry.Module[:]), "nvcuda.dll") {
			return true
		}
	}
	return false
}
