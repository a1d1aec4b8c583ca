package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/size"
)

// Device is a live card: its description, and the handle through which the driver reports on it.
type Device struct {
	inventory.Card
	BusID string // such as 00000000:3B:00.0; empty when the driver does not say
	MIG   bool
	// Err is why the card cannot be used, usually ErrLost. Such a card only keeps its place in the
	// order: do not call its methods.
	Err error

	driver *Driver
	device nvml.Device
}

func (c *Device) String() string {
	return fmt.Sprintf("GPU %d (%s)", c.Index, cmp.Or(c.Name, "unreadable"))
}

// Cards lists the machine's cards in PCI order, whatever CUDA_VISIBLE_DEVICES says. A GPU in MIG
// mode is listed as its instances.
func (d *Driver) Cards() ([]*Device, error) {
	count, err := call(d, "nvmlDeviceGetCount", nvml.DeviceGetCount)
	if err != nil {
		return nil, err
	}
	var gpus []*Device
	for i := range count {
		card := d.describe("nvmlDeviceGetHandleByIndex", func() (nvml.Device, nvml.Return) { return nvml.DeviceGetHandleByIndex(i) })
		switch {
		case errors.Is(card.Err, ErrHung):
			return nil, card.Err
		case errors.Is(card.Err, nvml.ERROR_NO_PERMISSION):
			continue // A cgroup hides the card, from CUDA too.
		case card.Err == nil:
			card.BusID = card.busID()
		}
		gpus = append(gpus, card)
	}
	// NVML's own order is the best guess when an address is missing.
	if !slices.ContainsFunc(gpus, func(c *Device) bool { return c.BusID == "" }) {
		slices.SortStableFunc(gpus, func(a, b *Device) int { return cmp.Compare(a.BusID, b.BusID) })
	}
	var cards []*Device
	for i, card := range gpus {
		card.Index = i
		cards = append(cards, card.instances()...)
	}
	return cards, nil
}

func (d *Driver) describe(symbol string, handle func() (nvml.Device, nvml.Return)) *Device {
	c := &Device{driver: d}
	if c.device, c.Err = call(d, symbol, handle); c.Err != nil {
		return c
	}
	if c.UUID, c.Err = call(d, "nvmlDeviceGetUUID", c.device.GetUUID); c.Err != nil {
		return c
	}
	c.Name, _ = call(d, "nvmlDeviceGetName", c.device.GetName)
	memory, err := c.Memory()
	if !errors.Is(err, ErrUnsupported) {
		c.Err = err
	}
	c.CapacityMiB = memory.Capacity / size.MiB
	return c
}

func (c *Device) busID() string {
	pci, err := call(c.driver, "nvmlDeviceGetPciInfo", c.device.GetPciInfo)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%08X:%02X:%02X.0", pci.Domain, pci.Bus, pci.Device)
}

// instances returns the card's MIG instances, or the card itself when it is not in MIG mode.
func (c *Device) instances() []*Device {
	if c.Err != nil {
		return []*Device{c}
	}
	mode, err := call(c.driver, "nvmlDeviceGetMigMode", func() (int, nvml.Return) {
		current, _, status := c.device.GetMigMode()
		return current, status
	})
	if err != nil || mode != nvml.DEVICE_MIG_ENABLE {
		return []*Device{c}
	}
	slots, _ := call(c.driver, "nvmlDeviceGetMaxMigDeviceCount", c.device.GetMaxMigDeviceCount)
	var instances []*Device
	for i := range slots {
		instance := c.driver.describe("nvmlDeviceGetMigDeviceHandleByIndex", func() (nvml.Device, nvml.Return) {
			return c.device.GetMigDeviceHandleByIndex(i)
		})
		if !errors.Is(instance.Err, nvml.ERROR_NOT_FOUND) && !errors.Is(instance.Err, ErrUnsupported) {
			instance.Index, instance.BusID, instance.MIG = c.Index, c.BusID, true
			instances = append(instances, instance)
		}
	}
	return instances
}

// OneProcessOnly reports whether the card's compute mode refuses a second process.
func (c *Device) OneProcessOnly() bool {
	mode, err := call(c.driver, "nvmlDeviceGetComputeMode", c.device.GetComputeMode)
	return err == nil && mode == nvml.COMPUTEMODE_EXCLUSIVE_PROCESS
}
