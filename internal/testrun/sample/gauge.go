package sample

import (
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// A context costs several times as much as either kind of noise, so no test hides in it.
const (
	// idleNoise allows for the few MiB that starting CUDA takes on every visible card, used or not.
	idleNoise = 16 * size.MiB
	// residentNoise is how much the memory of a resident, such as a display server, may wander.
	residentNoise = 32 * size.MiB
)

// gauge gathers the samples of one card. Memory is in bytes.
type gauge struct {
	card Card

	unreadable      error // why device memory could not be read, once or always
	base, low, high int64
	last            int64
	full            bool

	listed   bool // the tree was in the process list
	blind    bool // and at some time had no figure there
	treePeak int64

	load load
}

func (g *gauge) begin() error {
	err := g.readMemory()
	g.base, g.low = g.last, g.last
	return err
}

// readMemory returns only the errors that are the machine's failure.
func (g *gauge) readMemory() error {
	memory, err := g.card.Memory()
	if err != nil {
		g.unreadable = err
		return failure(err)
	}
	g.last, g.low, g.high = memory.Used, min(g.low, memory.Used), max(g.high, memory.Used)
	g.full = g.full || memory.Capacity-memory.Used < memory.Capacity/100
	return nil
}

func failure(err error) error {
	if gpu.IsFailure(err) {
		return err
	}
	return nil
}

// attribute sums the tree's part of a process list, and reports whether that is its true use.
func (g *gauge) attribute(processes []gpu.Process, tree Tree) (sum int64, known bool) {
	// A process can be listed under more than one of its threads.
	byOwner := map[int]int64{}
	for _, process := range processes {
		if owner := tree.Owner(process.ID); owner != 0 {
			byOwner[owner] = max(byOwner[owner], process.Bytes)
		}
	}
	for _, bytes := range byOwner {
		g.listed, g.blind = true, g.blind || bytes == 0
		sum += bytes
	}
	g.treePeak = max(g.treePeak, sum)
	return sum, g.listed && !g.blind
}

func (g *gauge) noise() int64 {
	if g.base > residentNoise {
		return residentNoise
	}
	return idleNoise
}

func (g *gauge) rise() int64 {
	if rise := g.high - g.base; rise > g.noise() {
		return rise
	}
	return 0
}

// lingers reports whether more is in use than before the test.
func (g *gauge) lingers() bool { return g.unreadable == nil && g.last > g.base+g.noise() }

// fell reports whether memory that was there before the test has gone, which hides as much of a rise.
func (g *gauge) fell() bool { return g.low < g.base-g.noise() }

// The driver's utilisation covers a period of up to a second.
const (
	loadPeriod = time.Second
	loadPause  = 50 * time.Millisecond
)

// load gathers utilisation.
type load struct {
	// tainted is when the previous test's work has surely left the driver's period.
	tainted, next time.Time
	samples       int
	peak, sum     gpu.Utilization
}

func (l *load) begin(card Card, now time.Time) error {
	before, err := card.Utilization()
	if before.GPU > 0 {
		l.tainted = now.Add(loadPeriod)
	}
	return failure(err)
}

func (l *load) sample(card Card, now time.Time) error {
	l.next = now.Add(loadPause)
	seen, err := card.Utilization()
	if err != nil {
		return failure(err)
	}
	if seen.GPU > 0 && now.Before(l.tainted) {
		return nil
	}
	l.tainted = time.Time{}
	l.samples++
	l.peak = gpu.Utilization{GPU: max(l.peak.GPU, seen.GPU), Memory: max(l.peak.Memory, seen.Memory)}
	l.sum = gpu.Utilization{GPU: l.sum.GPU + seen.GPU, Memory: l.sum.Memory + seen.Memory}
	return nil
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
func AwaitIdle(cards []Card) {
	deadline := time.Now().Add(loadPeriod)
	for _, card := range cards {
		for seen, _ := card.Utilization(); seen.GPU > 0 && time.Now().Before(deadline); seen, _ = card.Utilization() {
			time.Sleep(loadPause / 2)
		}
	}
}
