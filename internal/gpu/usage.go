package gpu

import (
	"errors"
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Memory is a card's memory in bytes, leaving out what the driver reserves for itself. A driver
// older than 510 cannot tell that reserve apart, and counts it in both figures.
type Memory struct {
	Capacity int64
	Used     int64
}

// Memory reads device memory. It takes microseconds and is true whoever holds the memory.
func (c *Device) Memory() (Memory, error) {
	v2, err := call(c.driver, "nvmlDeviceGetMemoryInfo_v2", c.device.GetMemoryInfo_v2)
	if !errors.Is(err, ErrUnsupported) {
		capacity := int64(v2.Total - v2.Reserved)
		return Memory{Capacity: capacity, Used: max(0, capacity-int64(v2.Free))}, err
	}
	v1, err := call(c.driver, "nvmlDeviceGetMemoryInfo", c.device.GetMemoryInfo)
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

// Process is an entry in the driver's list of a card's users.
type Process struct {
	// ID is as the driver gives it: a process or thread ID, perhaps of another PID namespace.
	ID int
	// Bytes is 0 when the driver does not say; a process on a card never holds nothing.
	Bytes int64
}

// Processes lists the card's compute, graphics and MPS clients, each once. It can take
// milliseconds. Inside a PID namespace the list may leave out everybody else.
func (c *Device) Processes() ([]Process, error) {
	all, err := call(c.driver, "nvmlDeviceGetComputeRunningProcesses", c.device.GetComputeRunningProcesses)
	if err != nil {
		return nil, err
	}
	for symbol, list := range map[string]func() ([]nvml.ProcessInfo, nvml.Return){
		"nvmlDeviceGetGraphicsRunningProcesses":   c.device.GetGraphicsRunningProcesses,
		"nvmlDeviceGetMPSComputeRunningProcesses": c.device.GetMPSComputeRunningProcesses,
	} {
		more, err := call(c.driver, symbol, list)
		if IsFailure(err) {
			return nil, err
		}
		all = append(all, more...)
	}
	return distinct(all), nil
}

// distinct merges entries: a process that computes and draws is in two lists with the same total.
func distinct(infos []nvml.ProcessInfo) []Process {
	var processes []Process
	place := map[uint32]int{}
	for _, info := range infos {
		if _, seen := place[info.Pid]; !seen {
			place[info.Pid] = len(processes)
			processes = append(processes, Process{ID: int(info.Pid)})
		}
		if process := &processes[place[info.Pid]]; info.UsedGpuMemory <= math.MaxInt64 { // "Not available" is 2^64-1.
			process.Bytes = max(process.Bytes, int64(info.UsedGpuMemory))
		}
	}
	return processes
}
