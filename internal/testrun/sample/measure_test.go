package sample

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// fake is a card that is set by hand, and a tree of process 1, which has thread 11.
type fake struct {
	usedMiB   int64
	processes []gpu.Process
	busy      int
}

func (f *fake) Memory() (gpu.Memory, error) {
	return gpu.Memory{Capacity: 16 * size.GiB, Used: f.usedMiB * size.MiB}, nil
}
func (f *fake) Processes() ([]gpu.Process, error)     { return f.processes, nil }
func (f *fake) Utilization() (gpu.Utilization, error) { return gpu.Utilization{GPU: f.busy}, nil }
func (f *fake) Owner(id int) int                      { return map[int]int{1: 1, 11: 1}[id] }
func (f *fake) Resident() int64                       { return 0 }
func (f *fake) Done() <-chan struct{}                 { return nil }

func TestWhatASeriesOfSamplesIsWorth(t *testing.T) {
	ours := []gpu.Process{{ID: 1, Bytes: 700 * size.MiB}, {ID: 11, Bytes: 700 * size.MiB}, {ID: 2, Bytes: size.GiB}}
	for name, c := range map[string]struct {
		listing   Listing
		usedMiB   []int64 // before, during, and after the run
		processes []gpu.Process
		method    record.Method
		peak      *int64
	}{
		"one sample of a spike":      {Full, []int64{0, 200, 5000, 200, 0}, nil, record.ByDevice, new(int64(5000))},
		"above a resident":           {Full, []int64{300, 1300, 300}, nil, record.ByDevice, new(int64(1000))},
		"a resident that wanders":    {Full, []int64{300, 320, 290, 310}, nil, record.ByDevice, new(int64(0))},
		"a stranger leaves":          {Full, []int64{4000, 700, 0}, ours, record.ByProcess, new(int64(700))},
		"and the IDs are the host's": {HostIDs, []int64{4000, 700, 0}, ours, record.Unmeasured, nil},
		"listed, but never seen":     {NoMemory, []int64{0, 0, 0}, []gpu.Process{{ID: 1}}, record.Unmeasured, nil},
	} {
		card := &fake{usedMiB: c.usedMiB[0], processes: c.processes}
		session, _ := (&Meter{Listing: c.listing}).Begin([]Card{card}, Setting{Alone: func() bool { return true }})
		for _, card.usedMiB = range c.usedMiB[1:] {
			_ = session.sample(0, card)
		}
		rec := &record.Record{Cards: make([]record.Card, 1)}
		err := session.Finish(rec, false)
		if diff := cmp.Diff(c.peak, rec.Cards[0].PeakMiB); err != nil || diff != "" || rec.Method != c.method {
			t.Errorf("%s: method %s, %v, peak %s", name, rec.Method, err, diff)
		}
	}
}

func TestTheLastTestsWorkIsNotCounted(t *testing.T) {
	card, start := &fake{busy: 90}, time.Now()
	var l load
	_ = l.begin(card, start)
	for _, card.busy = range []int{60, 30, 0, 40, 20} {
		_ = l.sample(card, start)
	}
	if diff := cmp.Diff(&record.Utilization{GPUPeak: 40, GPUMean: 20}, l.result()); diff != "" {
		t.Error(diff)
	}
}

func TestListingOf(t *testing.T) {
	for version, want := range map[string]Listing{"470.82.01": HostIDs, "535.104.05": HostIDs, "535.113.01": NoMemory, "560.35.03": NoMemory, "565.57.01": Full} {
		if ListingOf(version, true) != want || ListingOf(version, false) != Full {
			t.Errorf("driver %s: %v inside a namespace, %v outside", version, ListingOf(version, true), ListingOf(version, false))
		}
	}
}
