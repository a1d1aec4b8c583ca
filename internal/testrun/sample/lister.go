package sample

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/size"
)

// lister reads a card's process lists from the driver.
type lister struct {
	*reader
	count     int
	hasOthers bool // graphics or MPS clients were there last time
}

// read ignores errors: whether the card has failed is for the next reading of its memory to say.
func (l *lister) read(waited time.Duration) (list, bool) {
	charged, ok := l.pace.take(time.Now(), waited)
	if !ok {
		return list{}, false
	}
	result := list{id: rand.Int64(), namespace: int64(l.meter.Namespace)}
	result.usedMiB = l.readMemory()
	start, calls := time.Now(), 1
	processes, err := l.card.ComputeProcesses()
	result.add(processes)
	// Graphics and MPS clients are in two more lists. They are rare, so while lists are slow they are
	// looked for only now and then, and only if some memory is unaccounted for.
	const cheap, every = time.Millisecond, 4
	l.count++
	if err == nil && (l.hasOthers || result.usedMiB-result.totalMiB() > residentNoiseMiB && (charged < cheap || l.count%every == 0)) {
		processes, err = l.card.OtherProcesses()
		result.add(processes)
		l.hasOthers, calls = len(processes) > 0, 3
	}
	l.pace.settle(time.Now(), charged, time.Since(start), calls)
	if l.readMemory() != result.usedMiB {
		result.usedMiB = unsteady
	}
	return result, err == nil
}

// add leaves out a process that is already there: one that computes and draws is in two lists.
func (l *list) add(processes []gpu.Process) {
	known := l.entries
	for _, p := range processes {
		if !slices.ContainsFunc(known, func(e entry) bool { return e.id == p.ID }) {
			l.entries = append(l.entries, entry{id: p.ID, mib: size.CeilMiB(p.Bytes)})
		}
	}
}
