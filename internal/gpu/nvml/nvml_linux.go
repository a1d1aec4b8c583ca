package nvml

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
int gpuci_list_processes(const char* symbol, void* device, unsigned* count, void* entries);
*/
import "C"

import (
	"reflect"
	"unsafe"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// The types of go-nvml that package gpu uses.
//
//nolint:revive,errname // They keep the names of go-nvml.
type (
	Device  = nvml.Device
	PciInfo = nvml.PciInfo
	Return  = nvml.Return
)

// The constants of nvml.h that package gpu uses.
//
//nolint:revive // They keep the header's names.
const (
	SUCCESS                         = nvml.SUCCESS
	ERROR_ARGUMENT_VERSION_MISMATCH = nvml.ERROR_ARGUMENT_VERSION_MISMATCH
	ERROR_FUNCTION_NOT_FOUND        = nvml.ERROR_FUNCTION_NOT_FOUND
	ERROR_GPU_IS_LOST               = nvml.ERROR_GPU_IS_LOST
	ERROR_INSUFFICIENT_SIZE         = nvml.ERROR_INSUFFICIENT_SIZE
	ERROR_LIBRARY_NOT_FOUND         = nvml.ERROR_LIBRARY_NOT_FOUND
	ERROR_NOT_FOUND                 = nvml.ERROR_NOT_FOUND
	ERROR_NOT_SUPPORTED             = nvml.ERROR_NOT_SUPPORTED
	ERROR_NO_PERMISSION             = nvml.ERROR_NO_PERMISSION
	ERROR_RESET_REQUIRED            = nvml.ERROR_RESET_REQUIRED
	ERROR_TIMEOUT                   = nvml.ERROR_TIMEOUT
	ERROR_UNKNOWN                   = nvml.ERROR_UNKNOWN
	COMPUTEMODE_EXCLUSIVE_PROCESS   = nvml.COMPUTEMODE_EXCLUSIVE_PROCESS
	COMPUTEMODE_PROHIBITED          = nvml.COMPUTEMODE_PROHIBITED
	DEVICE_MIG_ENABLE               = nvml.DEVICE_MIG_ENABLE
)

// The functions that take no device. Init also loads the library.
var (
	Init                   = nvml.Init
	SystemGetDriverVersion = nvml.SystemGetDriverVersion
	DeviceGetCount         = nvml.DeviceGetCount
	DeviceGetHandleByIndex = nvml.DeviceGetHandleByIndex
)

// Exports reports whether the loaded library has a function of exactly this name.
func Exports(symbol string) bool {
	return nvml.Extensions().LookupSymbol(symbol) == nil
}

// ListProcesses calls one of the process-list functions, by name, with the caller's buffer. The
// ones in go-nvml start with room for one entry, which costs a second call under the driver's global
// lock, and some drivers write past the end of so exact a buffer.
func ListProcesses(symbol string, device Device, count *uint32, entries []byte) Return {
	name := C.CString(symbol)
	defer C.free(unsafe.Pointer(name))
	handle := reflect.ValueOf(device).FieldByName("Handle").UnsafePointer()
	return Return(C.gpuci_list_processes(name, handle, (*C.uint)(count), unsafe.Pointer(&entries[0])))
}

// Library is the name of NVML's file.
const Library = "libnvidia-ml.so.1"

// Pages reports whether the operating system manages the card's memory, which Linux never does.
func Pages(Device) (bool, Return) { return false, SUCCESS }
