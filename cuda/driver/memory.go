package driver

// #include "api.h"
import "C"

import "unsafe"

// Address is a place in device memory.
type Address uint64

// Add returns the address that lies offset bytes further on.
func (a Address) Add(offset int64) Address { return a + Address(offset) }

// Buffer is device memory.
type Buffer struct {
	*resource
	Address Address
	Size    int64
}

// HostBuffer is pinned host memory, which every context can copy to and from.
type HostBuffer struct {
	*resource
	Bytes []byte // not to be used once the buffer is freed
}

// FreeMemory returns the bytes that can still be allocated on the card.
func (c *Context) FreeMemory() (int64, error) {
	var free, total C.size_t
	if err := c.call("cuMemGetInfo", func() C.gpuci_enum { return C.gpuci_cuMemGetInfo_v2(&free, &total) }); err != nil {
		return 0, err
	}
	return int64(free), nil
}

// Allocate returns uninitialised device memory.
func (c *Context) Allocate(size int64) (*Buffer, error) {
	var address C.gpuci_address
	if err := c.call("cuMemAlloc", func() C.gpuci_enum { return C.gpuci_cuMemAlloc_v2(&address, C.size_t(size)) }); err != nil {
		return nil, err
	}
	owned := c.own("cuMemFree", func() C.gpuci_enum { return C.gpuci_cuMemFree_v2(address) })
	return &Buffer{resource: owned, Address: Address(address), Size: size}, nil
}

// AllocateHost returns uninitialised pinned memory.
func (c *Context) AllocateHost(size int64) (*HostBuffer, error) {
	var memory unsafe.Pointer
	err := c.call("cuMemHostAlloc", func() C.gpuci_enum {
		return C.gpuci_cuMemHostAlloc(&memory, C.size_t(size), C.GPUCI_CU_MEMHOSTALLOC_PORTABLE)
	})
	if err != nil {
		return nil, err
	}
	owned := c.own("cuMemFreeHost", func() C.gpuci_enum { return C.gpuci_cuMemFreeHost(memory) })
	return &HostBuffer{resource: owned, Bytes: unsafe.Slice((*byte)(memory), size)}, nil
}

// Upload queues a copy of the start of a host buffer to the device.
func (s *Stream) Upload(to Address, from *HostBuffer, size int64) error {
	source := unsafe.Pointer(unsafe.SliceData(from.Bytes[:size]))
	return s.context.call("cuMemcpyHtoDAsync", func() C.gpuci_enum {
		return C.gpuci_cuMemcpyHtoDAsync_v2(C.gpuci_address(to), source, C.size_t(size), s.handle)
	})
}

// Download queues a copy from the device to the start of a host buffer.
func (s *Stream) Download(to *HostBuffer, from Address, size int64) error {
	target := unsafe.Pointer(unsafe.SliceData(to.Bytes[:size]))
	return s.context.call("cuMemcpyDtoHAsync", func() C.gpuci_enum {
		return C.gpuci_cuMemcpyDtoHAsync_v2(target, C.gpuci_address(from), C.size_t(size), s.handle)
	})
}

// Copy queues the driver's own copy within the card.
func (s *Stream) Copy(to, from Address, size int64) error {
	return s.context.call("cuMemcpyDtoDAsync", func() C.gpuci_enum {
		return C.gpuci_cuMemcpyDtoDAsync_v2(C.gpuci_address(to), C.gpuci_address(from), C.size_t(size), s.handle)
	})
}

// Send queues a copy from the stream's card to a peer. Without peer access the driver takes it
// through the host, and does not say so.
func (s *Stream) Send(peer *Context, to, from Address, size int64) error {
	return s.context.call("cuMemcpyPeerAsync", func() C.gpuci_enum {
		return C.gpuci_cuMemcpyPeerAsync(C.gpuci_address(to), peer.handle, C.gpuci_address(from), s.context.handle, C.size_t(size), s.handle)
	})
}

// Zero queues the clearing of device memory.
func (s *Stream) Zero(to Address, size int64) error {
	return s.context.call("cuMemsetD8Async", func() C.gpuci_enum {
		return C.gpuci_cuMemsetD8Async(C.gpuci_address(to), 0, C.size_t(size), s.handle)
	})
}
