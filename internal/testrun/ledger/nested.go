package ledger

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gpuci/gpuci/internal/phrase"
)

// within confines a request to the lease that its process runs under, since waiting for that lease
// to end would be waiting for itself. A budget above the outer lease's is cut down to it.
func (r *Request) within(parent *Entry) (Request, error) {
	n := *r
	n.Cards = nil
	for _, card := range r.Cards {
		h := parent.Holding(card.UUID)
		if h == nil {
			continue
		}
		if !parent.exclusive() || parent.Parent != "" { // A nested whole card is its own parent's share.
			card.CapacityMiB = cmp.Or(parent.BudgetOn(h), parent.card(card.UUID).CapacityMiB)
		}
		n.Cards = append(n.Cards, card)
	}
	capacities := largestFirst(n.Cards)
	if count := cmp.Or(len(n.BudgetsMiB), n.Count, len(n.Cards)); count > 0 && count <= len(n.Cards) {
		n.BudgetMiB, n.BudgetsMiB = min(n.BudgetMiB, capacities[count-1]), slices.Clone(n.BudgetsMiB)
		for rank, position := range byDescendingBudget(r.BudgetsMiB) {
			n.BudgetsMiB[position] = min(n.BudgetsMiB[position], capacities[rank])
		}
	}
	n, err := n.normalized()
	if err != nil {
		return n, fmt.Errorf("inside the lease of %s, %w", phrase.Printable(parent.Name), err)
	}
	return n, nil
}

// enclosing finds the lease that this process runs under by its ID, or else, for a test that cleared
// its environment, by the locked file that the test inherited.
func enclosing(entries []*Entry, id string) *Entry {
	holder := func(id string) *Entry {
		if i := slices.IndexFunc(entries, func(e *Entry) bool { return e.ID == id && !e.Waiting() }); i >= 0 {
			return entries[i]
		}
		return nil
	}
	if parent := holder(id); parent != nil || len(entries) == 0 {
		return parent
	}
	for _, id := range inheritedIDs() {
		if parent := holder(id); parent != nil {
			return parent
		}
	}
	return nil
}

// inheritedIDs lists the leases that this process or an ancestor has inherited, nearest first.
var inheritedIDs = sync.OnceValue(func() (ids []string) {
	for _, path := range inheritedEntries() {
		if id, ok := idOf(filepath.Base(path), entrySuffix); ok {
			ids = append(ids, id)
		}
	}
	return ids
})
