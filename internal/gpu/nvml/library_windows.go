package nvml

import (
	"path/filepath"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Library is the name of NVML's file.
const Library = "nvml.dll"

// library is 0 if there is no driver. Only the system's own folders are tried: the usual search
// includes the current folder and PATH, which belong to the code under test.
var library = sync.OnceValue(func() windows.Handle {
	if system, err := windows.GetSystemDirectory(); err == nil {
		if handle := load(system); handle != 0 {
			return handle
		}
	}
	// Older drivers installed it beside nvidia-smi.
	if programs, err := windows.KnownFolderPath(windows.FOLDERID_ProgramFiles, 0); err == nil {
		return load(filepath.Join(programs, "NVIDIA Corporation", "NVSMI"))
	}
	return 0
})

func load(folder string) windows.Handle {
	const dependencies = windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | windows.LOAD_LIBRARY_SEARCH_SYSTEM32
	handle, _ := windows.LoadLibraryEx(filepath.Join(folder, Library), 0, dependencies)
	return handle
}

var addresses sync.Map // symbol to uintptr

// address returns 0 for a function that the library lacks.
func address(symbol string) uintptr {
	if known, ok := addresses.Load(symbol); ok {
		return known.(uintptr)
	}
	var found uintptr
	if library() != 0 {
		found, _ = windows.GetProcAddress(library(), symbol)
	}
	addresses.Store(symbol, found)
	return found
}

// Exports reports whether the loaded library has a function of exactly this name.
func Exports(symbol string) bool { return address(symbol) != 0 }

// newest returns the name of a function's newest version, where all versions take the same arguments.
func newest(symbol string) string {
	for _, suffix := range []string{"_v3", "_v2"} {
		if Exports(symbol + suffix) {
			return symbol + suffix
		}
	}
	return symbol
}

// invoke calls a function. The directive keeps in place whatever the arguments point to.
//
//go:uintptrescapes
func invoke(symbol string, arguments ...uintptr) Return {
	function := address(symbol)
	if function == 0 {
		return ERROR_FUNCTION_NOT_FOUND
	}
	status, _, _ := syscall.SyscallN(function, arguments...)
	return Return(status)
}

// fill calls a function whose last argument points to its result, and which may read the result's
// initial value.
func fill[T any](result T, symbol string, arguments ...uintptr) (T, Return) {
	var status Return
	switch len(arguments) {
	case 0:
		status = invoke(symbol, uintptr(unsafe.Pointer(&result)))
	case 1:
		status = invoke(symbol, arguments[0], uintptr(unsafe.Pointer(&result)))
	case 2:
		status = invoke(symbol, arguments[0], arguments[1], uintptr(unsafe.Pointer(&result)))
	default:
		status = invoke(symbol, arguments[0], arguments[1], arguments[2], uintptr(unsafe.Pointer(&result)))
	}
	return result, status
}

// get is fill for a result that starts as zero.
func get[T any](symbol string, arguments ...uintptr) (T, Return) {
	var zero T
	return fill(zero, symbol, arguments...)
}

// number is get for a C int or enum.
func number(symbol string, arguments ...uintptr) (int, Return) {
	value, status := get[uint32](symbol, arguments...)
	return int(value), status
}

// versioned returns the value of a structure's version field: NVML_STRUCT_VERSION of nvml.h.
func versioned[T any](version uint32) uint32 {
	var structure T
	return uint32(unsafe.Sizeof(structure)) | version<<24
}

// Init loads the library and starts it.
func Init() Return {
	if library() == 0 {
		return ERROR_LIBRARY_NOT_FOUND
	}
	return invoke(newest("nvmlInit"))
}

// SystemGetDriverVersion calls nvmlSystemGetDriverVersion.
func SystemGetDriverVersion() (string, Return) {
	var text [80]byte
	status := invoke("nvmlSystemGetDriverVersion", uintptr(unsafe.Pointer(&text)), uintptr(len(text)))
	return windows.ByteSliceToString(text[:]), status
}

// DeviceGetCount calls nvmlDeviceGetCount.
func DeviceGetCount() (int, Return) { return number(newest("nvmlDeviceGetCount")) }

// DeviceGetHandleByIndex calls nvmlDeviceGetHandleByIndex.
func DeviceGetHandleByIndex(index int) (Device, Return) {
	handle, status := get[uintptr](newest("nvmlDeviceGetHandleByIndex"), uintptr(index))
	return &device{handle}, status
}

// ListProcesses calls one of the process-list functions, by name, with the caller's buffer.
func ListProcesses(symbol string, d Device, count *uint32, entries []byte) Return {
	return invoke(symbol, d.handle, uintptr(unsafe.Pointer(count)), uintptr(unsafe.Pointer(&entries[0])))
}
