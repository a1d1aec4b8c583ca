// Package driver binds the CUDA driver API. It needs no toolkit to build, and loads libcuda.so.1
// through the usual library search when Open is first called.
//
// Every call makes its own context current on a locked thread, so any goroutine may use any
// context. Every call also runs under a watchdog: one that does not return gives ErrHung, and so
// does, at once, each later call on that device. A Context owns all that is created through it,
// until Close. Only one goroutine at a time may use a Context.
package driver

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "api.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"time"
	"unsafe"
)

// Errors that callers tell apart.
var (
	ErrNoDriver = errors.New("no usable CUDA driver")
	ErrHung     = errors.New("the GPU does not answer")
)

// CodeError is a CUresult other than success.
type CodeError uint32

// Codes that callers tell apart, with errors.Is.
const (
	ErrOutOfMemory CodeError = C.GPUCI_CUDA_ERROR_OUT_OF_MEMORY
	ErrStubLibrary CodeError = C.GPUCI_CUDA_ERROR_STUB_LIBRARY
)

// Code returns the number that cuda.h gives the result.
func (e CodeError) Code() uint32 { return uint32(e) }

func (e CodeError) Error() string {
	var name *C.char
	if C.gpuci_cuGetErrorName(C.gpuci_enum(e), &name) != 0 || name == nil {
		return fmt.Sprintf("CUDA error %d", uint32(e))
	}
	return fmt.Sprintf("%s (%d)", C.GoString(name), uint32(e))
}

// Driver is the loaded library. It stays loaded until the process ends.
type Driver struct {
	// Version is the newest CUDA release that the driver supports, such as "12.9".
	Version string

	timeout time.Duration
}

var loadOnce = sync.OnceValue(func() error { return load("libcuda.so.1") })

// Open loads and initialises the driver. No call into it may take longer than timeout. The error
// matches ErrNoDriver.
func Open(timeout time.Duration) (*Driver, error) {
	if err := loadOnce(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDriver, err)
	}
	return initialize(timeout)
}

func load(library string) error {
	name := C.CString(library)
	defer C.free(unsafe.Pointer(name))
	var problem [1024]C.char
	if C.gpuci_load(name, &problem[0], C.size_t(len(problem))) == 0 {
		return errors.New(C.GoString(&problem[0]))
	}
	return nil
}

func initialize(timeout time.Duration) (*Driver, error) {
	// Without persistence mode the driver starts every card in turn, which is slow but no hang.
	watch := &watchdog{timeout: max(timeout, time.Minute)}
	var version C.int
	err := watch.call("cuInit", func() C.gpuci_enum { return C.gpuci_cuInit(0) })
	if err == nil {
		err = watch.call("cuDriverGetVersion", func() C.gpuci_enum { return C.gpuci_cuDriverGetVersion(&version) })
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDriver, err)
	}
	return &Driver{Version: fmt.Sprintf("%d.%d", version/1000, version%1000/10), timeout: timeout}, nil
}
