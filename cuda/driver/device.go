package driver

// #include "api.h"
import "C"

import (
	"cmp"
	"fmt"
	"unsafe"
)

// Device is a card that CUDA_VISIBLE_DEVICES lets this process see. A property that the driver
// does not give is zero.
type Device struct {
	Ordinal int
	Name    string
	UUID    string // GPU-…; a MIG instance has its own
	BusID   string
	Memory  int64 // bytes

	Major, Minor    int // compute capability
	Multiprocessors int
	MaxThreads      int // in a block
	ClockKHz        int
	MemoryClockKHz  int
	BusBits         int
	L2Bytes         int
	ECC             bool
	Integrated      bool // its memory is the host's

	handle C.int
	watch  *watchdog
}

// Count returns the number of visible devices.
func (d *Driver) Count() (int, error) {
	var count C.int
	watch := &watchdog{timeout: d.timeout}
	if err := watch.call("cuDeviceGetCount", func() C.gpuci_enum { return C.gpuci_cuDeviceGetCount(&count) }); err != nil {
		return 0, err
	}
	return int(count), nil
}

// Device describes a device. It creates no context, so it takes none of the card's memory.
func (d *Driver) Device(ordinal int) (*Device, error) {
	device := &Device{Ordinal: ordinal, watch: &watchdog{timeout: d.timeout}}
	err := device.watch.call("cuDeviceGet", func() C.gpuci_enum { return C.gpuci_cuDeviceGet(&device.handle, C.int(ordinal)) })
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(device.identify(), device.readAttributes()); err != nil {
		return nil, err
	}
	return device, nil
}

func (d *Device) identify() error {
	var (
		name   [256]C.char
		busID  [32]C.char
		uuid   [16]byte
		memory C.size_t
	)
	err := cmp.Or(
		d.watch.call("cuDeviceGetName", func() C.gpuci_enum { return C.gpuci_cuDeviceGetName(&name[0], C.int(len(name)-1), d.handle) }),
		d.watch.call("cuDeviceGetUuid", func() C.gpuci_enum {
			return C.gpuci_cuDeviceGetUuid_v2(C.gpuci_uuid(unsafe.Pointer(&uuid)), d.handle)
		}),
		d.watch.call("cuDeviceTotalMem", func() C.gpuci_enum { return C.gpuci_cuDeviceTotalMem_v2(&memory, d.handle) }),
	)
	if err != nil {
		return err
	}
	d.Name, d.Memory = C.GoString(&name[0]), int64(memory)
	d.UUID = fmt.Sprintf("GPU-%x-%x-%x-%x-%x", uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:])
	if d.watch.call("cuDeviceGetPCIBusId", func() C.gpuci_enum {
		return C.gpuci_cuDeviceGetPCIBusId(&busID[0], C.int(len(busID)-1), d.handle)
	}) == nil {
		d.BusID = C.GoString(&busID[0])
	}
	return nil
}

func (d *Device) readAttributes() error {
	d.Major = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
	d.Minor = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
	d.Multiprocessors = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
	d.MaxThreads = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
	d.ClockKHz = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_CLOCK_RATE)
	d.MemoryClockKHz = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)
	d.BusBits = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)
	d.L2Bytes = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)
	d.ECC = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_ECC_ENABLED) != 0
	d.Integrated = d.attribute(C.GPUCI_CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0
	if d.Multiprocessors <= 0 || d.MaxThreads <= 0 {
		return fmt.Errorf("the driver does not give the launch limits of %s", d.Name)
	}
	return nil
}

func (d *Device) attribute(which C.gpuci_enum) int {
	var value C.int
	if d.watch.call("cuDeviceGetAttribute", func() C.gpuci_enum { return C.gpuci_cuDeviceGetAttribute(&value, which, d.handle) }) != nil {
		return 0
	}
	return int(value)
}

// CanAccess reports whether the driver offers d direct access to the peer's memory. Enabling that
// access can still fail.
func (d *Device) CanAccess(peer *Device) (bool, error) {
	var can C.int
	err := d.watch.call("cuDeviceCanAccessPeer", func() C.gpuci_enum { return C.gpuci_cuDeviceCanAccessPeer(&can, d.handle, peer.handle) })
	return err == nil && can != 0, err
}
