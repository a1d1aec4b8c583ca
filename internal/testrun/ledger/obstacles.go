package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/size"
)

// obstacles tells a person what a waiter is waiting for.
func (p *plan) obstacles(e *Entry) string {
	var parts, ahead []string
	for _, card := range e.Cards {
		if e.Waiting() || e.Holding(card.UUID) != nil {
			parts = append(parts, p.occupants(card, e)...)
		}
	}
	for _, other := range p.entries {
		if other.queued() && other.Ticket < e.Ticket && slices.ContainsFunc(e.Cards, func(c Candidate) bool { return other.MayUse(c.UUID) }) {
			ahead = append(ahead, phrase.Printable(other.Name))
		}
	}
	if len(ahead) > 0 {
		parts = append(parts, "ahead in the queue: "+phrase.List(ahead))
	}
	if p.overLimit[e.ID] {
		parts = append(parts, "the tests in its container may use only "+size.FormatMiB(e.Container.LimitMiB)+" together")
	}
	if p.blockedByResidents(e) {
		advice := "end the programs that use that memory"
		if e.exclusive() {
			advice += ", or allow it with GPUCI_RESIDENT_MEMORY"
		}
		parts = append(parts, advice)
	}
	return strings.Join(parts, "; ")
}

func (p *plan) occupants(card Candidate, waiter *Entry) (parts []string) {
	var holders []string
	for _, e := range p.entries {
		if h := e.Holding(card.UUID); h != nil && e != waiter {
			share := e.Share()
			if !e.exclusive() {
				share = size.FormatMiB(e.BudgetOn(h))
			}
			if e.Suspended(p.now) {
				share += ", suspended"
			}
			holders = append(holders, fmt.Sprintf("%s (%s)", phrase.Printable(e.Name), share))
		}
	}
	if len(holders) > 0 {
		parts = append(parts, fmt.Sprintf("%s is held by %s", card.Label, phrase.List(holders)))
	}
	r := p.room(card)
	if r.DrainingMiB > noiseMiB {
		parts = append(parts, fmt.Sprintf("%s has up to %s that ended tests have not freed yet", card.Label, size.FormatMiB(r.DrainingMiB)))
	}
	if r.OutsideMiB > noiseMiB {
		parts = append(parts, fmt.Sprintf("%s has %s in use outside gpuci", card.Label, size.FormatMiB(r.OutsideMiB)))
	}
	return parts
}
