package gpu

import (
	"errors"

	"github.com/prometheus/procfs"

	"github.com/gpuci/gpuci/internal/gpu/nvml"
	"github.com/gpuci/gpuci/internal/size"
)

// An integrated GPU, such as a Jetson's or a DGX Spark's, allocates from the host's memory, and NVML
// refuses to report device memory for it. Its capacity is the host's memory less a reserve for the
// system and the build: an eighth, within these limits.
const (
	leastReserveMiB = 1024
	mostReserveMiB  = 16 * 1024
)

// hasNoDeviceMemory looks for the answer that nvml.h documents for an integrated GPU. ErrUnsupported
// is too wide: it also stands for a refusal, as from a card in MIG mode.
func (c *Device) hasNoDeviceMemory() bool {
	status, err := call(c.driver, "nvmlDeviceGetMemoryInfo", func() (nvml.Return, nvml.Return) {
		_, status := c.device.GetMemoryInfo()
		return status, nvml.SUCCESS
	})
	return err == nil && status == nvml.ERROR_NOT_SUPPORTED
}

// integratedCapacityMiB returns the capacity of an integrated GPU, or 0 if the host's memory is unknown.
func integratedCapacityMiB(procFolder string) int64 {
	proc, err := procfs.NewFS(procFolder)
	if err != nil {
		return 0
	}
	info, err := proc.Meminfo()
	if err != nil || info.MemTotalBytes == nil {
		return 0
	}
	total := int64(*info.MemTotalBytes) / size.MiB
	return max(0, total-min(max(total/8, leastReserveMiB), mostReserveMiB))
}

// Occupancy is Memory, but answers for an integrated GPU too. There it adds up what the process list
// shows, which takes milliseconds and may leave processes out: enough to find room, but not to measure.
func (c *Device) Occupancy() (Memory, error) {
	if !c.Integrated {
		return c.Memory()
	}
	memory := Memory{Capacity: c.CapacityMiB * size.MiB}
	processes, err := c.ComputeProcesses()
	if errors.Is(err, ErrHung) {
		return memory, err
	}
	for _, process := range processes {
		memory.Used += process.Bytes
	}
	// This call fails as unsupported, unless the GPU is lost.
	if _, err := c.Memory(); IsFailure(err) {
		return memory, err
	}
	return memory, nil
}
