package gpu

import (
	"cmp"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Throttles lists what is holding the card's clocks down at this moment. Being idle is not listed.
func (c *Device) Throttles() ([]string, error) {
	symbol, read := "nvmlDeviceGetCurrentClocksEventReasons", c.device.GetCurrentClocksEventReasons
	if !c.driver.has(symbol) { // Its name before driver 535.
		symbol, read = "nvmlDeviceGetCurrentClocksThrottleReasons", c.device.GetCurrentClocksThrottleReasons
	}
	mask, err := call(c.driver, symbol, read)
	var throttles []string
	for _, reason := range []struct {
		bit  uint64
		text string
	}{
		{nvml.ClocksThrottleReasonApplicationsClocksSetting, "an application clock setting"},
		{nvml.ClocksThrottleReasonSwPowerCap, "the power cap"},
		{nvml.ClocksThrottleReasonHwSlowdown, "a hardware slowdown"},
		{nvml.ClocksThrottleReasonSyncBoost, "its sync boost group"},
		{nvml.ClocksThrottleReasonSwThermalSlowdown, "temperature"},
		{nvml.ClocksThrottleReasonHwThermalSlowdown, "overheating"},
		{nvml.ClocksThrottleReasonHwPowerBrakeSlowdown, "the power supply's brake"},
	} {
		if mask&reason.bit != 0 {
			throttles = append(throttles, reason.text)
		}
	}
	return throttles, err
}

// PCIeLink is a link's generation and width.
type PCIeLink struct {
	Generation int
	Lanes      int
}

// PCIe returns the card's link as it is now. An idle card lowers its generation to save power.
func (c *Device) PCIe() (PCIeLink, error) {
	generation, generationErr := call(c.driver, "nvmlDeviceGetCurrPcieLinkGeneration", c.device.GetCurrPcieLinkGeneration)
	lanes, lanesErr := call(c.driver, "nvmlDeviceGetCurrPcieLinkWidth", c.device.GetCurrPcieLinkWidth)
	return PCIeLink{Generation: generation, Lanes: lanes}, cmp.Or(generationErr, lanesErr)
}

// RatedPCIe returns the best link that the card can have in this machine.
func (c *Device) RatedPCIe() (PCIeLink, error) {
	generation, generationErr := call(c.driver, "nvmlDeviceGetMaxPcieLinkGeneration", c.device.GetMaxPcieLinkGeneration)
	lanes, lanesErr := call(c.driver, "nvmlDeviceGetMaxPcieLinkWidth", c.device.GetMaxPcieLinkWidth)
	return PCIeLink{Generation: generation, Lanes: lanes}, cmp.Or(generationErr, lanesErr)
}
