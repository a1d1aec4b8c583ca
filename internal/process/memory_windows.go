package process

import (
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/gpuci/gpuci/internal/size"
)

// MemoryLimit returns no limit: it is needed only for integrated GPUs, which run Linux.
func MemoryLimit() (mib int64, id uint64) { return 0, 0 }

// AvailableMemoryMiB is the host memory that tests may take, or 0 if that is unknown. Windows fails an
// allocation once the commit limit is reached, even if physical memory is free.
func AvailableMemoryMiB() int64 {
	var status struct { // MEMORYSTATUSEX
		length, _                    uint32
		_, physical, _, commit, _, _ uint64
		_                            uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx").Call(uintptr(unsafe.Pointer(&status)))
	return int64(min(status.physical, status.commit)) / size.MiB
}
