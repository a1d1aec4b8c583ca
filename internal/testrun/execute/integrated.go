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

// reserved returns what the ledger must set aside for these budgets. On an integrated GPU that includes
// the test's host memory, as far as the card has room: a budget that fits by itself can always run.
func (h *Hold) reserved(budgets ...int64) []int64 {
	if !slices.ContainsFunc(h.machine.cards, func(c *gpu.Device) bool { return c.Integrated }) {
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
