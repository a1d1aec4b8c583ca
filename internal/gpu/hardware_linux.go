package gpu

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// EmptyMask is the value of CUDA_VISIBLE_DEVICES that hides every card.
const EmptyMask = ""

// HardwarePresent reports whether the machine has an NVIDIA GPU, whether or not its driver works.
// After ErrNoDriver it tells a broken machine from one that never had a GPU.
func HardwarePresent() bool { return hardwareUnder("/") }

func hardwareUnder(root string) bool {
	// A container may hide the PCI bus, and a Jetson's GPU is not on it.
	for _, node := range []string{"dev/nvidiactl", "dev/nvgpu", "proc/driver/nvidia"} {
		if _, err := os.Stat(filepath.Join(root, node)); err == nil {
			return true
		}
	}
	devices, _ := filepath.Glob(filepath.Join(root, "sys/bus/pci/devices/*"))
	return slices.ContainsFunc(devices, func(device string) bool {
		const nvidia, displayController = "0x10de", "0x03"
		vendor, _ := os.ReadFile(filepath.Join(device, "vendor"))
		class, _ := os.ReadFile(filepath.Join(device, "class"))
		return strings.HasPrefix(string(vendor), nvidia) && strings.HasPrefix(string(class), displayController)
	})
}
