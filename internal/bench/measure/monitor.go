package measure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/gpu"
)

// monitor collects from NVML what could make one card slow. Without a card it reports nothing, and
// it ignores NVML's errors: it only ever explains a figure.
type monitor struct {
	card *gpu.Device

	others    int // processes
	throttles []string
	lastLook  time.Time
	link      gpu.PCIeLink // the best that was seen just after a copy
}

// attachMonitors finds each card in NVML, if there is one.
func (r *run) attachMonitors() {
	library, err := gpu.Open()
	if err != nil {
		r.progress.say("no likely causes or link ratings can be given: %v", err)
		return
	}
	r.report.Driver, _ = library.Version()
	known, _ := library.Cards()
	r.noteLostCards(known)
	for _, c := range r.cards {
		// CUDA gives a MIG instance's UUID without saying that it is one.
		id := strings.TrimPrefix(c.device.UUID, "GPU-")
		if i := slices.IndexFunc(known, func(k *gpu.Device) bool { return k.Err == nil && strings.HasSuffix(k.UUID, id) }); i >= 0 {
			c.monitor.card, c.result.UUID = known[i], known[i].UUID
		}
	}
}

// noteLostCards keeps a machine from passing on its remaining cards, since CUDA may simply leave
// out one that has fallen off the bus.
func (r *run) noteLostCards(known []*gpu.Device) {
	if _, masked := os.LookupEnv(gpu.MaskVariable); masked || r.Devices != nil || len(known) <= len(r.report.Cards) {
		return
	}
	for _, card := range known {
		if errors.Is(card.Err, gpu.ErrLost) {
			r.report.Lost = append(r.report.Lost, fmt.Sprintf("NVML's GPU %d: %v", card.Index, card.Err))
		}
	}
}

// lookForOthers counts the card's processes beyond our own number, as process IDs mean nothing
// across PID namespaces. It reports whether they are at work: one that was there first and leaves
// the card idle, such as a display server, excuses nothing.
func (m *monitor) lookForOthers(own int) (busy bool) {
	if m.card == nil {
		return false
	}
	processes, _ := m.card.Processes()
	before := m.others
	m.others = max(m.others, len(processes)-own)
	if own > 0 {
		return m.others > before
	}
	return m.others > 0 && m.atWork()
}

func (m *monitor) atWork() bool {
	const idlePercent = 5
	utilization, _ := m.card.Utilization()
	return utilization.GPU > idlePercent
}

// staysAtWork reports whether the card is still in use once the bench's own work has left the
// driver's window of up to a second. That finds a process which a container hides.
func (m *monitor) staysAtWork(ctx context.Context) bool {
	const window, step = 2500 * time.Millisecond, 50 * time.Millisecond
	for start := time.Now(); m.card != nil && m.atWork() && ctx.Err() == nil; time.Sleep(step) {
		if time.Since(start) > window {
			m.others = max(m.others, 1)
			return true
		}
	}
	return false
}

// lookForThrottling is called just after timed work. It seldom asks, since asking can stall a card.
func (m *monitor) lookForThrottling() {
	if m.card == nil || time.Since(m.lastLook) < 250*time.Millisecond {
		return
	}
	m.lastLook = time.Now()
	throttles, _ := m.card.Throttles()
	for _, throttle := range throttles {
		if !slices.Contains(m.throttles, throttle) {
			m.throttles = append(m.throttles, throttle)
		}
	}
}

// lookAtLink is called just after a host copy, before the link drops to its idle speed.
func (m *monitor) lookAtLink() {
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
	for _, throttle := range m.throttles {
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
