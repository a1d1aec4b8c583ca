package gpu

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/nvml"
)

// Process is an entry in the driver's list of a card's users.
type Process struct {
	// ID is as the driver gives it: a process or thread ID, perhaps of another PID namespace.
	ID int
	// Bytes is 0 when the driver does not say; a process on a card never holds nothing.
	Bytes int64
}

// ComputeProcesses lists the card's ordinary CUDA clients. The call holds the driver's global lock
// for milliseconds, and other processes' allocations wait behind it. Inside a PID namespace the list
// may leave out everybody else.
func (c *Device) ComputeProcesses() ([]Process, error) {
	processes, err := c.list("nvmlDeviceGetComputeRunningProcesses")
	return distinct(processes), err
}

// Processes lists the card's compute, graphics and MPS clients, each once. It costs three times as
// much as ComputeProcesses.
func (c *Device) Processes() ([]Process, error) {
	compute, err := c.ComputeProcesses()
	if err != nil {
		return nil, err
	}
	others, err := c.OtherProcesses()
	return distinct(append(compute, others...)), err
}

// OtherProcesses lists the card's graphics and MPS clients. Each of the two lists costs as much as
// ComputeProcesses.
func (c *Device) OtherProcesses() ([]Process, error) {
	var all []Process
	for _, function := range []string{"nvmlDeviceGetGraphicsRunningProcesses", "nvmlDeviceGetMPSComputeRunningProcesses"} {
		more, err := c.list(function)
		if IsFailure(err) {
			return nil, err
		}
		all = append(all, more...)
	}
	return distinct(all), nil
}

// widestEntry is the most that any driver writes for one process.
const widestEntry = 32

// list calls the newest version of a process-list function, with so much room that once is enough.
func (c *Device) list(function string) ([]Process, error) {
	suffixes := []string{"_v3", "_v2", ""}
	suffix := suffixes[max(0, slices.IndexFunc(suffixes, func(s string) bool { return c.driver.has(function + s) }))]
	version, _ := c.driver.Version()
	for room := uint32(256); ; room *= 4 {
		processes, err := call(c.driver, function+suffix, func() ([]Process, nvml.Return) {
			count, buffer := room, make([]byte, room*widestEntry)
			status := nvml.ListProcesses(function+suffix, c.device, &count, buffer)
			return decode(buffer, int(min(count, room)), entryBytes(suffix, version)), status
		})
		const mostProcesses = 1 << 16
		if !errors.Is(err, nvml.ERROR_INSUFFICIENT_SIZE) || room >= mostProcesses {
			return processes, err
		}
	}
}

// entryBytes is the size of nvmlProcessInfo_t. Drivers 535.43 to 535.86 added a field to it without
// renaming the functions, and later ones took it out again.
func entryBytes(suffix, driverVersion string) int {
	var major, minor int
	_, _ = fmt.Sscanf(driverVersion, "%d.%d", &major, &minor)
	switch {
	case suffix == "":
		return 16
	case major == 535 && minor <= 86:
		return widestEntry
	}
	return 24
}

// decode reads what every version of the entry starts with: a 32-bit ID, padding and 64-bit bytes.
func decode(buffer []byte, count, stride int) []Process {
	processes := make([]Process, count)
	for i := range processes {
		entry := buffer[i*stride:]
		processes[i].ID = int(binary.LittleEndian.Uint32(entry))
		if bytes := binary.LittleEndian.Uint64(entry[8:]); bytes <= math.MaxInt64 { // "Not available" is 2^64-1.
			processes[i].Bytes = int64(bytes)
		}
	}
	return processes
}

// distinct merges entries: a process that computes and draws is in two lists with the same total.
func distinct(entries []Process) []Process {
	var processes []Process
	place := map[int]int{}
	for _, entry := range entries {
		if i, seen := place[entry.ID]; seen {
			processes[i].Bytes = max(processes[i].Bytes, entry.Bytes)
		} else {
			place[entry.ID] = len(processes)
			processes = append(processes, entry)
		}
	}
	return processes
}
