package measure

import (
	"errors"
	"fmt"
	"os"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/gpu"
)

// findCards describes the chosen cards without touching them, so it needs no lease.
func (r *run) findCards() error {
	library, ordinals, err := openDriver(&r.Options)
	if err != nil {
		return err
	}
	r.report.CUDAVersion = library.Version
	for _, ordinal := range ordinals {
		device, err := library.Device(ordinal)
		if err != nil {
			lost := bandwidth.NewCard(ordinal, bandwidth.Properties{Name: "unreadable"})
			lost.Errors = append(lost.Errors, err.Error())
			r.report.Cards = append(r.report.Cards, lost)
			continue
		}
		c := &card{options: &r.Options, progress: r.progress, device: device, result: bandwidth.NewCard(ordinal, propertiesOf(device))}
		if err := r.Gate.Baseline.CheckModel(c.result); err != nil {
			return err
		}
		r.cards, r.report.Cards = append(r.cards, c), append(r.report.Cards, c.result)
	}
	return nil
}

// VisibleUUIDs starts CUDA in this process's environment, and returns the UUIDs of the cards that it
// shows. The UUID of a card that it cannot describe is empty. It creates no context.
func VisibleUUIDs() ([]string, error) {
	library, err := driver.Open(bandwidth.DefaultOptions().Timeout)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, maskHint())
	}
	count, err := library.Count()
	if err != nil {
		return nil, err
	}
	uuids := make([]string, count)
	for ordinal := range uuids {
		if device, err := library.Device(ordinal); err == nil {
			uuids[ordinal] = device.UUID
		}
	}
	return uuids, nil
}

// openDriver returns the driver and the ordinals of the chosen cards.
func openDriver(o *bandwidth.Options) (*driver.Driver, []int, error) {
	// CUDA's own default puts the fastest card first, so its ids would not be nvidia-smi's.
	if os.Getenv("CUDA_DEVICE_ORDER") == "" {
		if err := os.Setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID"); err != nil {
			return nil, nil, err
		}
	}
	library, err := driver.Open(o.Timeout)
	if err != nil {
		return nil, nil, fmt.Errorf("%w%s", err, maskHint())
	}
	count, err := library.Count()
	if err != nil {
		return nil, nil, err
	}
	ordinals, err := choose(o.Devices, count)
	return library, ordinals, err
}

func choose(asked []int, count int) ([]int, error) {
	if count == 0 {
		return nil, errors.New("the driver shows no GPU" + maskHint())
	}
	for _, id := range asked {
		if id < 0 || id >= count {
			return nil, exit.Usagef("--devices: there is no GPU %d: the highest id is %d%s", id, count-1, maskHint())
		}
	}
	if asked != nil {
		return asked, nil
	}
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	return all, nil
}

func maskHint() string {
	if mask, set := os.LookupEnv(gpu.MaskVariable); set {
		return fmt.Sprintf(" (CUDA_VISIBLE_DEVICES is %q)", mask)
	}
	return ""
}

func propertiesOf(d *driver.Device) bandwidth.Properties {
	return bandwidth.Properties{
		Name: d.Name, UUID: d.UUID, BusID: d.BusID, Capability: fmt.Sprintf("%d.%d", d.Major, d.Minor),
		MemoryBytes: d.Memory, L2Bytes: int64(d.L2Bytes), Multiprocessors: d.Multiprocessors, MaxThreads: d.MaxThreads,
		ClockKHz: d.ClockKHz, MemoryClockKHz: d.MemoryClockKHz, BusBits: d.BusBits, ECC: d.ECC,
		PeakGBs: bandwidth.MemoryPeak(d.MemoryClockKHz, d.BusBits),
	}
}

// DryRun returns the plan for an empty card with the given memory, and loads no driver. With a
// memory of 0 it asks the driver about the first chosen card, and leaves the card untouched.
func DryRun(options bandwidth.Options, memory int64, limits bandwidth.Limits) (*bandwidth.Plan, error) {
	integrated := false
	if memory == 0 {
		device, err := firstDevice(&options)
		if errors.Is(err, driver.ErrNoDriver) {
			return nil, exit.Usagef("--dry-run needs --device-memory, such as 16GiB, because there is %w", err)
		} else if err != nil {
			return nil, err
		}
		memory, limits, integrated = device.Memory, propertiesOf(device).Limits(), device.Integrated
	}
	plan, err := bandwidth.NewPlan(options.Selection, limits, bandwidth.ScratchSize(memory, options.ScratchShare(integrated)))
	return plan, exit.With(exit.Usage, err)
}

func firstDevice(o *bandwidth.Options) (*driver.Device, error) {
	library, ordinals, err := openDriver(o)
	if err != nil {
		return nil, err
	}
	return library.Device(ordinals[0])
}
