package gpu

import (
	"cmp"
	"time"

	"github.com/gpuci/gpuci/internal/gpu/health"
	"github.com/gpuci/gpuci/internal/gpu/nvml"
)

// ClockReasons returns what is holding the card's clocks down. A healthy card may show a hardware
// slowdown for a moment while it changes its clocks, so that is only returned if it lasts.
func (c *Device) ClockReasons() (health.ClockReasons, error) {
	const repeats, pause = 4, 25 * time.Millisecond
	symbol, read := c.clockReasonsCall()
	for try := 0; ; try++ {
		mask, err := call(c.driver, symbol, read)
		if reasons := health.ClockReasons(mask); !reasons.MayBeMomentary() || try == repeats {
			return reasons, err
		}
		time.Sleep(pause)
	}
}

func (c *Device) clockReasonsCall() (symbol string, read func() (uint64, nvml.Return)) {
	if symbol := "nvmlDeviceGetCurrentClocksEventReasons"; c.driver.has(symbol) {
		return symbol, c.device.GetCurrentClocksEventReasons
	}
	// This was its name before driver 535.
	return "nvmlDeviceGetCurrentClocksThrottleReasons", c.device.GetCurrentClocksThrottleReasons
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
