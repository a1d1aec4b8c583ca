package schedule

import (
	"cmp"
	"slices"
)

// Resource names something that can limit a run. The values appear in result files.
type Resource string

// The resources.
const (
	LongestChain Resource = "longest-test" // One test, or a chain of tests that depend on each other.
	GPUMemory    Resource = "gpu-memory"
	WholeCards   Resource = "whole-cards" // Tests of which no two fit on one card.
	GPUTime      Resource = "gpu-utilization"
	JobSlots     Resource = "jobs"
	CPUTime      Resource = "cpu"
	HostMemory   Resource = "host-memory"
	Lock         Resource = "resource-lock"
)

// Bound is a time that no order can beat, because of one resource.
type Bound struct {
	Resource Resource
	Seconds  float64
	Task     int    // For LongestChain, the task that it starts with.
	Lock     string // For Lock, its name.
}

// Bounds returns a bound for each resource that the tasks use, the highest first.
func Bounds(tasks []Task, machine Machine) []Bound { return newProblem(tasks, machine).bounds() }

func (p *problem) bounds() []Bound {
	if len(p.demands) == 0 {
		return nil
	}
	longest := slices.Max(p.tails)
	bounds := []Bound{{Resource: LongestChain, Seconds: longest, Task: slices.Index(p.tails, longest)}}
	for i, seconds := range p.totals() {
		if seconds > 1e-6 {
			bounds = append(bounds, Bound{Resource: pooled[i], Seconds: seconds})
		}
	}
	if held := p.lockSeconds(); len(held) > 0 {
		most := slices.Max(held)
		bounds = append(bounds, Bound{Resource: Lock, Seconds: most, Lock: p.semaphores[slices.Index(held, most)].name})
	}
	slices.SortStableFunc(bounds, func(a, b Bound) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return bounds
}

// pooled lists the resources that tasks hold a share of. On a tie, the earlier explains more.
var pooled = [...]Resource{WholeCards, GPUMemory, GPUTime, JobSlots, CPUTime, HostMemory}

// shares are fractions of the machine, in the order of pooled.
type shares [len(pooled)]float64

// totals returns the seconds for which the suite would keep each pooled resource full.
func (p *problem) totals() shares {
	var total shares
	for task := range p.demands {
		for i, share := range p.sharesOf(task) {
			total[i] += share * p.demands[task].seconds
		}
	}
	return total
}

// sharesOf returns the least that a task holds while it runs, on whichever cards.
func (p *problem) sharesOf(task int) shares {
	d := &p.demands[task]
	var whole, memory, busy float64
	if d.cards > 0 {
		var capacity float64
		least, overHalf := int64(unlimited), true
		for i := range p.idle.cards {
			card := &p.idle.cards[i]
			capacity += float64(card.capacity)
			if card.fits(d) {
				taken := min(d.memory, card.capacity)
				least, overHalf = min(least, taken), overHalf && 2*taken > card.capacity
			}
		}
		ofCards := float64(d.cards) / float64(len(p.idle.cards))
		memory, busy = float64(d.cards*least+d.extra)/capacity, ofCards*float64(d.busy)/fullyBusy
		if overHalf {
			whole = ofCards
		}
	}
	return shares{
		whole, memory, busy,
		float64(d.slots) / float64(p.idle.slots),
		float64(d.cpu) / float64(p.idle.cpu),
		float64(d.hostMemory) / float64(p.idle.hostMemory),
	}
}
