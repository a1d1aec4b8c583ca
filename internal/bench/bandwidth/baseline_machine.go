package bandwidth

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/health"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

// Machine returns the cards and links that the baseline expects, or nil for a nil Baseline.
func (b *Baseline) Machine() *health.Machine {
	switch {
	case b == nil:
		return nil
	case b.report.Machine != nil:
		return b.report.Machine
	}
	return b.report.measuredMachine()
}

// measuredMachine describes the machine of a report that has no "machine" field, such as one from
// release 0.1.0. The machine had at least the cards that were measured, and the rating of
// each measured link tells how many NVLinks it had.
func (r *Report) measuredMachine() *health.Machine {
	cards := slices.DeleteFunc(slices.Clone(r.Cards), func(c *Card) bool { return c.UUID == "" })
	slices.SortStableFunc(cards, func(a, b *Card) int { return cmp.Compare(a.BusID, b.BusID) })
	machine := &health.Machine{GPUs: make([]health.GPU, len(cards))}
	places := map[End]int{}
	for i, card := range cards {
		places[CardEnd(card.ID)] = i
		machine.GPUs[i] = health.GPU{
			Card: inventory.Card{Index: i, UUID: card.UUID}, BusID: card.BusID, Used: true,
			NVLinks: health.NVLinks{ToBusID: map[string]int{}},
		}
	}
	for _, link := range r.Links {
		from, hasFrom := places[link.From]
		to, hasTo := places[link.To]
		if hasFrom && hasTo && link.Medium == NVLink && !link.BothWays {
			count, links := cards[from].nvlinksRated(link.PeakGBs), &machine.GPUs[from].NVLinks
			// Through a switch, the same links serve every peer. So the largest count is all that is certain.
			links.ToBusID[cards[to].BusID], links.Active = count, max(links.Active, count)
		}
	}
	return machine
}

// nvlinksRated returns how many of the card's NVLinks add up to a rating, or 0 if that is unknown.
func (c *Card) nvlinksRated(peakGBs float64) int {
	var major, minor int
	_, _ = fmt.Sscanf(c.Capability, "%d.%d", &major, &minor) // An unknown capability has no rating.
	if perLink := NVLinkPeak(1, major, minor); perLink > 0 {
		return int(math.Round(peakGBs / perLink))
	}
	return 0
}
