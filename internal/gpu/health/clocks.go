package health

import "github.com/gpuci/gpuci/internal/finding"

// ClockReasons is NVML's mask of what holds a card's clocks down.
type ClockReasons uint64

// The reasons, with the values of nvml.h.
const (
	Idle              ClockReasons = 0x01
	ApplicationClocks ClockReasons = 0x02
	PowerCap          ClockReasons = 0x04
	// HardwareSlowdown at least halves the clocks. It accompanies HardwareThermal and PowerBrake, and
	// may also show for a moment while a healthy card changes its clocks.
	HardwareSlowdown ClockReasons = 0x08
	SyncBoost        ClockReasons = 0x10
	SoftwareThermal  ClockReasons = 0x20
	HardwareThermal  ClockReasons = 0x40
	PowerBrake       ClockReasons = 0x80
)

// Words names each reason, in a form that follows "throttled by". Being idle is left out.
func (r ClockReasons) Words() []string {
	var words []string
	for _, reason := range []struct {
		bit  ClockReasons
		text string
	}{
		{ApplicationClocks, "an application clock setting"},
		{PowerCap, "the power cap"},
		{HardwareSlowdown, "a hardware slowdown"},
		{SyncBoost, "its sync boost group"},
		{SoftwareThermal, "temperature"},
		{HardwareThermal, "overheating"},
		{PowerBrake, "the power supply's brake"},
	} {
		if r&reason.bit != 0 {
			words = append(words, reason.text)
		}
	}
	return words
}

// MayBeMomentary reports whether the mask holds a hardware slowdown with no stated cause. Such a
// reading should be repeated before it is believed.
func (r ClockReasons) MayBeMomentary() bool {
	return r&(HardwareSlowdown|HardwareThermal|PowerBrake) == HardwareSlowdown
}

func (j *checker) clocks(g *GPU) {
	const (
		cooling = "check the fans, the airflow and the heat sink; `nvidia-smi -q -d TEMPERATURE` shows the limits"
		power   = "check the power supplies and the card's power cables; `nvidia-smi -q -d PERFORMANCE,POWER` shows the state"
	)
	reasons := g.ClockReasons
	switch {
	case reasons&HardwareThermal != 0:
		j.add(finding.Error, finding.ThermalSlowdown, g, cooling, "it is overheating, and the hardware has cut its clocks to half or less")
	case reasons&SoftwareThermal != 0:
		// Laptops report this reason while they idle at a low temperature.
		j.add(errorIf(reasons&Idle == 0), finding.ThermalSlowdown, g, cooling, "the driver has lowered its clocks because of its temperature")
	}
	switch {
	case reasons&PowerBrake != 0:
		j.add(finding.Error, finding.HardwareSlowdown, g, power, "the power supply's brake has cut its clocks to half or less")
	case reasons.MayBeMomentary():
		j.add(finding.Error, finding.HardwareSlowdown, g, power, "a hardware slowdown has cut its clocks to half or less")
	}
}
