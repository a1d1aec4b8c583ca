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

// measuredMachine describes the machine of a report that has no account from NVML, as those of
// release 0.1.0 do not. The machine had at least the cards that were measured, and the rating of
// each measured link tells how many NVLinks it had.
func (r *Report) measuredMachine() *health.Machine {
	cards := slices.DeleteFunc(slices.Clone(r.Cards), func(c *Card) bool { return c.UUID == "" })
	slices.SortStableFunc(cards, func(a, b *Card) int { return cmp.Compare(a.BusID, b.BusID) })
	machine := &health.Machine{}
	for i, card := range cards {
		state := health.GPU{Card: inventory.Card{Index: i, UUID: card.UUID}, BusID: card.BusID, Used: true}
		state.NVLinks.ToBusID = map[string]int{}
		for _, peer := range cards {
			count := r.nvlinksBetween(card, peer)
			state.NVLinks.ToBusID[peer.BusID], state.NVLinks.Active = count, max(state.NVLinks.Active, count)
		}
		machine.GPUs = append(machine.GPUs, state)
	}
	return machine
}

func (r *Report) nvlinksBetween(from, to *Card) int {
	var major, minor int
	_, _ = fmt.Sscanf(from.Capability, "%d.%d", &major, &minor) // An unknown capability has no rating.
	perLink := NVLinkPeak(1, major, minor)
	for _, link := range r.Links {
		if link.From == CardEnd(from.ID) && link.To == CardEnd(to.ID) && link.Medium == NVLink && !link.BothWays && perLink > 0 {
			return int(math.Round(link.PeakGBs / perLink))
		}
	}
	return 0
}
