package gpu

import (
	"cmp"
	"errors"

	"github.com/gpuci/gpuci/internal/gpu/nvml"
)

// instances returns the card's MIG instances, or the card itself when it is not in MIG mode.
func (c *Device) instances() []*Device {
	if c.Err != nil {
		return []*Device{c}
	}
	mode, err := insist(c.driver, "nvmlDeviceGetMigMode", func() (int, nvml.Return) {
		current, _, status := c.device.GetMigMode()
		return current, status
	})
	if err != nil || mode != nvml.DEVICE_MIG_ENABLE {
		return []*Device{c}
	}
	slots, _ := insist(c.driver, "nvmlDeviceGetMaxMigDeviceCount", c.device.GetMaxMigDeviceCount)
	var instances []*Device
	for i := range slots {
		instance := c.driver.describe("nvmlDeviceGetMigDeviceHandleByIndex", func() (nvml.Device, nvml.Return) {
			return c.device.GetMigDeviceHandleByIndex(i)
		})
		if !errors.Is(instance.Err, nvml.ERROR_NOT_FOUND) && !errors.Is(instance.Err, ErrUnsupported) {
			instance.Index, instance.BusID, instance.MIG = c.Index, c.BusID, true
			instance.parent, instance.number = c, c.number
			instances = append(instances, instance)
		}
	}
	findSharedMemory(instances)
	return instances
}

// findSharedMemory gives the compute instances of one GPU instance the same MemoryID.
func findSharedMemory(instances []*Device) {
	first := map[int]string{}
	for _, instance := range instances {
		if instance.Err != nil {
			continue
		}
		if id, err := insist(instance.driver, "nvmlDeviceGetGpuInstanceId", instance.device.GetGpuInstanceId); err == nil {
			first[id] = cmp.Or(first[id], instance.UUID)
			instance.memoryID = first[id]
		}
	}
}

// MemoryID names the memory that the card allocates from. It is the card's UUID, except that the MIG
// compute instances of one GPU instance share their memory, and all have the UUID of the first.
func (c *Device) MemoryID() string { return cmp.Or(c.memoryID, c.UUID) }
