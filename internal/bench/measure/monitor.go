package measure

import (
	"context"
	"fmt"
	"time"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/health"
)

// monitor watches one card through NVML while it is measured, for what could make it slow. Without a
// card it reports nothing. It ignores NVML's errors, which the survey after the run reports.
type monitor struct {
	card *gpu.Device

	others       int                 // processes
	clockReasons health.ClockReasons // all that were seen under load
	lastPoll     time.Time
	link         gpu.PCIeLink // the best that was seen just after a copy
}

// pollOtherProcesses counts the card's other processes, given how many are the bench's own. It cannot
// compare process IDs, because they differ between PID namespaces. It reports whether the others use the
// card. An idle process that was there first, such as a display server, does not count as using it.
func (m *monitor) pollOtherProcesses(own int) (busy bool) {
	if m.card == nil {
		return false
	}
	processes, _ := m.card.Processes()
	before := m.others
	m.others = max(m.others, len(processes)-own)
	if own > 0 {
		return m.others > before
	}
	return m.others > 0 && m.isBusy()
}

func (m *monitor) isBusy() bool {
	const idlePercent = 5
	utilization, _ := m.card.Utilization()
	return utilization.GPU > idlePercent
}

// staysBusy reports whether the card is still in use after the bench has stopped working on it. That
// reveals a process which a container hides from the process list. The driver averages utilisation
// over up to a second, so staysBusy waits until the bench's own work no longer counts.
func (m *monitor) staysBusy(ctx context.Context) bool {
	const window, step = 2500 * time.Millisecond, 50 * time.Millisecond
	for start := time.Now(); m.card != nil && m.isBusy() && ctx.Err() == nil; time.Sleep(step) {
		if time.Since(start) > window {
			m.others = max(m.others, 1)
			return true
		}
	}
	return false
}

// pollClockReasons is called just after timed work. It limits how often it queries NVML, since a query can stall a card.
func (m *monitor) pollClockReasons() {
	if m.card == nil || time.Since(m.lastPoll) < 250*time.Millisecond {
		return
	}
	m.lastPoll = time.Now()
	reasons, _ := m.card.ClockReasons()
	m.clockReasons |= reasons &^ health.Idle
}

// pollPCIeLink is called just after a host copy, before the link drops to its idle speed.
func (m *monitor) pollPCIeLink() {
	if m.card == nil {
		return
	}
	if link, err := m.card.PCIe(); err == nil {
		m.link = gpu.PCIeLink{Generation: max(m.link.Generation, link.Generation), Lanes: max(m.link.Lanes, link.Lanes)}
	}
}

func (m *monitor) ratedLink() gpu.PCIeLink {
	if m.card == nil {
		return gpu.PCIeLink{}
	}
	rated, _ := m.card.RatedPCIe()
	return rated
}

// pciePeak returns the host link's rating one way, or 0.
func (m *monitor) pciePeak() float64 {
	rated := m.ratedLink()
	return bandwidth.PCIePeak(rated.Generation, rated.Lanes)
}

// ratingBetween returns what joins two cards, and its rating one way, whatever route copies take:
// an NVLink that the driver will not use is a fault. Both are zero if NVML does not say.
func ratingBetween(a, b *card) (bandwidth.Medium, float64) {
	if a.monitor.card == nil || b.monitor.card == nil {
		return "", 0
	}
	matrix, err := gpu.Links([]*gpu.Device{a.monitor.card, b.monitor.card})
	if err != nil {
		return "", 0
	}
	if count := matrix.Link(0, 1).NVLinks(); count > 0 {
		return bandwidth.NVLink, bandwidth.NVLinkPeak(count, a.device.Major, a.device.Minor)
	}
	return bandwidth.PCIe, min(a.monitor.pciePeak(), b.monitor.pciePeak())
}

func (m *monitor) causes() []string {
	causes := []string{}
	for _, throttle := range m.clockReasons.Words() {
		causes = append(causes, "its clocks were throttled by "+throttle)
	}
	if m.others > 0 {
		causes = append(causes, fmt.Sprintf("other processes were on the card: %d", m.others))
	}
	if rated := m.ratedLink(); m.link.Lanes > 0 && (m.link.Lanes < rated.Lanes || m.link.Generation < rated.Generation) {
		causes = append(causes, fmt.Sprintf("its PCIe link is narrowed to generation %d x%d, from generation %d x%d",
			m.link.Generation, m.link.Lanes, rated.Generation, rated.Lanes))
	}
	return causes
}
