package sample

import (
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// The driver's utilisation covers a period of up to a second.
const (
	loadPeriod = time.Second
	loadPause  = 50 * time.Millisecond
)

// load gathers utilisation.
type load struct {
	// tainted is when the previous test's work has surely left the driver's period.
	tainted   time.Time
	samples   int
	peak, sum gpu.Utilization
}

// begin notes whether the card was still busy before the test started.
func (l *load) begin(before gpu.Utilization, now time.Time) {
	if before.GPU > 0 {
		l.tainted = now.Add(loadPeriod)
	}
}

func (l *load) add(seen gpu.Utilization, now time.Time) {
	if seen.GPU > 0 && now.Before(l.tainted) {
		return
	}
	l.tainted = time.Time{}
	l.samples++
	l.peak = gpu.Utilization{GPU: max(l.peak.GPU, seen.GPU), Memory: max(l.peak.Memory, seen.Memory)}
	l.sum = gpu.Utilization{GPU: l.sum.GPU + seen.GPU, Memory: l.sum.Memory + seen.Memory}
}

func (l *load) result() *record.Utilization {
	if l.samples == 0 {
		return nil
	}
	return &record.Utilization{
		GPUPeak: l.peak.GPU, GPUMean: l.sum.GPU / l.samples,
		MemoryPeak: l.peak.Memory, MemoryMean: l.sum.Memory / l.samples,
	}
}

// AwaitIdle waits, for at most the driver's period, until earlier work no longer shows in the
// cards' utilisation.
func AwaitIdle(cards []Source) {
	deadline := time.Now().Add(loadPeriod)
	for _, card := range cards {
		for seen, _ := card.Utilization(); seen.GPU > 0 && time.Now().Before(deadline); seen, _ = card.Utilization() {
			time.Sleep(loadPause / 2)
		}
	}
}
