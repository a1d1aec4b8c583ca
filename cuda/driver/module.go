package driver

// #include <stdlib.h>
// #include "api.h"
import "C"

import "unsafe"

// Module is a loaded fatbin.
type Module struct {
	*resource
	handle C.gpuci_module
}

// Function is a kernel.
type Function struct {
	context *Context
	handle  C.gpuci_function
}

// Load loads a fatbin into the context.
func (c *Context) Load(image []byte) (*Module, error) {
	// A copy in C memory is aligned as the driver needs, and outlives lazy loading.
	kept := C.CBytes(image)
	var handle C.gpuci_module
	if err := c.call("cuModuleLoadData", func() C.gpuci_enum { return C.gpuci_cuModuleLoadData(&handle, kept) }); err != nil {
		return nil, err // The copy stays, because a call that hung may still read it.
	}
	return &Module{c.own("cuModuleUnload", func() C.gpuci_enum {
		defer C.free(kept)
		return C.gpuci_cuModuleUnload(handle)
	}), handle}, nil
}

// Function looks a kernel up by its unmangled name.
func (m *Module) Function(name string) (*Function, error) {
	terminated := append([]byte(name), 0)
	var handle C.gpuci_function
	err := m.context.call("cuModuleGetFunction "+name, func() C.gpuci_enum {
		return C.gpuci_cuModuleGetFunction(&handle, m.handle, (*C.char)(unsafe.Pointer(&terminated[0])))
	})
	if err != nil {
		return nil, err
	}
	return &Function{m.context, handle}, nil
}

// Resident returns how many blocks of the given size the whole card runs at once.
func (f *Function) Resident(threads int) (int, error) {
	var blocks C.int
	err := f.context.call("cuOccupancyMaxActiveBlocksPerMultiprocessor", func() C.gpuci_enum {
		return C.gpuci_cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, f.handle, C.int(threads), 0)
	})
	if err != nil {
		return 0, err
	}
	return max(1, int(blocks)) * f.context.Device.Multiprocessors, nil
}

// Launch queues a one-dimensional grid of a kernel that has one parameter, given as its bytes.
func (s *Stream) Launch(function *Function, blocks, threads int, parameter []byte) error {
	value := unsafe.Pointer(unsafe.SliceData(parameter))
	return s.context.call("cuLaunchKernel", func() C.gpuci_enum {
		return C.gpuci_launch(function.handle, C.uint(blocks), C.uint(threads), s.handle, value)
	})
}
