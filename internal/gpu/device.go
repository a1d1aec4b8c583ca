package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/gpu/nvml"
	"github.com/gpuci/gpuci/internal/size"
)

// Device is a live card: its description, and the handle through which the driver reports on it.
type Device struct {
	inventory.Card
	BusID string // such as 00000000:3B:00.0; empty when the driver does not say
	MIG   bool
	// Integrated says that the card allocates from the host's memory. See integrated.go.
	Integrated bool
	// Err is why the card cannot be used, usually ErrLost. Such a card only keeps its place in the
	// order: do not call its methods.
	Err error

	driver   *Driver
	device   nvml.Device
	number   int     // NVML's index of the GPU
	parent   *Device // the GPU of a MIG instance
	memoryID string
}

func (c *Device) String() string {
	return fmt.Sprintf("GPU %d (%s)", c.Index, cmp.Or(c.Name, "unreadable"))
}

// Cards lists the machine's cards in PCI order, whatever CUDA_VISIBLE_DEVICES says. A GPU in MIG
// mode is listed as its instances.
func (d *Driver) Cards() ([]*Device, error) {
	count, err := insist(d, "nvmlDeviceGetCount", nvml.DeviceGetCount)
	if err != nil {
		return nil, err
	}
	var gpus []*Device
	for i := range count {
		card := d.open(i)
		switch {
		case errors.Is(card.Err, ErrHung):
			return nil, card.Err
		case errors.Is(card.Err, nvml.ERROR_NO_PERMISSION):
			continue // A cgroup hides the card, from CUDA too.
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

// open describes the GPU with this NVML index. Without persistence mode that starts the GPU, which
// can take seconds.
func (d *Driver) open(number int) *Device {
	card := d.describe("nvmlDeviceGetHandleByIndex", func() (nvml.Device, nvml.Return) { return nvml.DeviceGetHandleByIndex(number) })
	card.number = number
	if card.device != nil {
		card.BusID = card.busID()
	}
	if card.Err == nil && card.CapacityMiB == 0 && card.hasNoDeviceMemory() {
		card.CapacityMiB = integratedCapacityMiB("/proc")
		card.Integrated = card.CapacityMiB > 0
	}
	return card
}

func (d *Driver) describe(symbol string, handle func() (nvml.Device, nvml.Return)) *Device {
	c := &Device{driver: d}
	if c.device, c.Err = insist(d, symbol, handle); c.Err != nil {
		return c
	}
	if c.UUID, c.Err = insist(d, "nvmlDeviceGetUUID", c.device.GetUUID); c.Err != nil {
		return c
	}
	c.Name, _ = insist(d, "nvmlDeviceGetName", c.device.GetName)
	memory, err := c.Memory()
	if !errors.Is(err, ErrUnsupported) {
		c.Err = err
	}
	c.CapacityMiB = memory.Capacity / size.MiB
	return c
}

func (c *Device) busID() string {
	ask := insist[nvml.PciInfo]
	if c.Err != nil {
		ask = call[nvml.PciInfo]
	}
	pci, err := ask(c.driver, "nvmlDeviceGetPciInfo", c.device.GetPciInfo)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%08X:%02X:%02X.0", pci.Domain, pci.Bus, pci.Device)
}

// OneProcessOnly reports whether the card's compute mode refuses a second process.
func (c *Device) OneProcessOnly() bool {
	mode, err := insist(c.driver, "nvmlDeviceGetComputeMode", c.device.GetComputeMode)
	return err == nil && mode == nvml.COMPUTEMODE_EXCLUSIVE_PROCESS
}

// Prohibited reports whether the card's compute mode refuses every process.
func (c *Device) Prohibited() bool {
	mode, err := insist(c.driver, "nvmlDeviceGetComputeMode", c.device.GetComputeMode)
	return err == nil && mode == nvml.COMPUTEMODE_PROHIBITED
}

// Paged reports whether Windows manages the card's memory (the WDDM and MCDM driver models). The
// driver then gives no memory by process, a desktop may be resident, and what does not fit in the card
// goes to host memory, so that a test slows down where it would otherwise fail.
func (c *Device) Paged() bool {
	paged, err := call(c.driver, "nvmlDeviceGetDriverModel", func() (bool, nvml.Return) { return nvml.Pages(c.device) })
	return err == nil && paged
}
