package execute

import (
	"cmp"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu"
)

// guessedHostMiB is the host memory of a test whose rule does not give it.
const guessedHostMiB = 1024

// HostMiB is the host memory that a test reserves on an integrated GPU, beside its budget.
func HostMiB(need Need) int64 { return cmp.Or(need.HostMemoryMiB, guessedHostMiB) }

// UsableMiB is how much of one of the job's cards its tests may take together: the card's capacity, and
// on an integrated GPU no more than the job's container may use.
func (h *Host) UsableMiB(card *gpu.Device) int64 {
	if m := h.opened.Load(); m != nil && card.Integrated && m.container.LimitMiB > 0 {
		return min(card.CapacityMiB, m.container.LimitMiB)
	}
	return card.CapacityMiB
}

func anyIntegrated(cards []*gpu.Device) bool {
	return slices.ContainsFunc(cards, func(c *gpu.Device) bool { return c.Integrated })
}

// fillsPool reports whether a budget fits an integrated GPU only without the test's host memory. Such a
// test gets the card whole, which unlike a budget of all its memory can be granted beside a resident.
func fillsPool(cards []*gpu.Device, need Need) bool {
	capacity := smallestCapacity(cards)
	return anyIntegrated(cards) && need.MemoryMiB <= capacity && need.MemoryMiB+HostMiB(need) >= capacity
}

// reserved returns what the ledger must set aside for these budgets. On an integrated GPU that includes
// the test's host memory, up to the capacity.
func (h *Hold) reserved(budgets ...int64) []int64 {
	if !anyIntegrated(h.machine.cards) {
		return budgets
	}
	budgets = slices.Clone(budgets)
	for i, mib := range budgets {
		if mib > 0 {
			budgets[i] = max(mib, min(mib+HostMiB(h.test.Need), smallestCapacity(h.machine.cards)))
		}
	}
	return budgets
}
