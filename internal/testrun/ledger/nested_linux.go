package ledger

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/process"
)

// nest confines the request to the lease that this process runs under, if there is one. Waiting
// for that lease to end would be waiting for itself.
func (l *Lease) nest(entries []*Entry) error {
	if l.entry.Ticket == 0 {
		l.parent = enclosing(entries, l.ledger.Parent)
	}
	if l.parent == nil {
		return nil
	}
	request := l.entry.Request
	if l.wantsAll {
		request.Count = 0
	}
	request.Cards = nil
	for _, card := range l.entry.Cards {
		if l.parent.Holding(card.UUID) == nil {
			continue
		}
		if !l.parent.exclusive() {
			card.CapacityMiB = l.parent.BudgetMiB
			request.BudgetMiB = min(request.BudgetMiB, l.parent.BudgetMiB)
		} else if l.parent.Parent != "" { // All that it has is its own parent's share.
			card.CapacityMiB = l.parent.card(card.UUID).CapacityMiB
			request.BudgetMiB = min(request.BudgetMiB, card.CapacityMiB)
		}
		request.Cards = append(request.Cards, card)
	}
	request, err := request.normalized()
	if err != nil {
		return fmt.Errorf("inside the lease of %s, %w", phrase.Printable(l.parent.Name), err)
	}
	l.entry.Request, l.entry.Parent = request, l.parent.ID
	return nil
}

// enclosing finds the lease by its ID, or else, for a test that cleared its environment, by the
// locked file that the test inherited.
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
	for _, path := range process.InheritedFiles(entrySuffix) {
		if id, ok := idOf(filepath.Base(path), entrySuffix); ok {
			ids = append(ids, id)
		}
	}
	return ids
})
