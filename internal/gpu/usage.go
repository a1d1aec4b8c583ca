package gpu

import (
	"errors"
)

// Memory is a card's memory in bytes, leaving out what the driver reserves for itself. A driver
// older than 510 cannot tell that reserve apart, and counts it in both figures.
type Memory struct {
	Capacity int64
	Used     int64
}

// Memory reads device memory. It takes microseconds and is true whoever holds the memory. Its
// error is ErrUnsupported, or else a failure that has lasted for half a second.
func (c *Device) Memory() (Memory, error) {
	v2, err := insist(c.driver, "nvmlDeviceGetMemoryInfo_v2", c.device.GetMemoryInfo_v2)
	if !errors.Is(err, ErrUnsupported) {
		capacity := int64(v2.Total - v2.Reserved)
		return Memory{Capacity: capacity, Used: max(0, capacity-int64(v2.Free))}, err
	}
	v1, err := insist(c.driver, "nvmlDeviceGetMemoryInfo", c.device.GetMemoryInfo)
	return Memory{Capacity: int64(v1.Total), Used: int64(v1.Used)}, err
}

// Utilization is the percentage of the driver's last period, of up to a second, in which a kernel
// ran and in which memory was read or written.
type Utilization struct {
	GPU    int
	Memory int
}

// Utilization reads the card's utilisation. MIG instances have none.
func (c *Device) Utilization() (Utilization, error) {
	rates, err := call(c.driver, "nvmlDeviceGetUtilizationRates", c.device.GetUtilizationRates)
	return Utilization{GPU: int(rates.Gpu), Memory: int(rates.Memory)}, err
}
