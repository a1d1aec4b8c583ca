package gpu

import (
	"slices"
	"strings"

	"golang.org/x/sys/windows"
)

// EmptyMask is the value of CUDA_VISIBLE_DEVICES that hides every card. Windows programs take an
// empty variable for one that is not set.
const EmptyMask = "-1"

// HardwarePresent reports whether the machine has an NVIDIA GPU, whether or not its driver works.
// After ErrNoDriver it tells a broken machine from one that never had a GPU.
func HardwarePresent() bool {
	devices, err := windows.SetupDiGetClassDevsEx(nil, "PCI", 0, windows.DIGCF_PRESENT|windows.DIGCF_ALLCLASSES, 0, "")
	if err != nil {
		return false
	}
	defer func() { _ = devices.Close() }()
	for i := 0; ; i++ {
		device, err := devices.EnumDeviceInfo(i)
		if err != nil {
			return false
		}
		property, _ := devices.DeviceRegistryProperty(device, windows.SPDRP_COMPATIBLEIDS)
		ids, _ := property.([]string)
		// NVIDIA's vendor number, and the class of display controllers.
		if slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(strings.ToUpper(id), `PCI\VEN_10DE&CC_03`) }) {
			return true
		}
	}
}
