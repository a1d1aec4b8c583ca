package execute

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// request turns a test's need into a request to the ledger.
func (h *Host) request(m *machine, test *Test) (ledger.Request, error) {
	need := test.Need
	request := ledger.Request{Name: test.Name, Seconds: need.Seconds, ResidentMiB: h.options.ResidentMiB, InOrder: len(test.Prefer) > 0}
	request.Desktop = m.meter.Desktop
	if need.Group == record.Shared {
		if need.MemoryMiB <= 0 {
			return request, errors.New("a shared test needs a memory budget")
		}
		need.GPUs = cmp.Or(need.GPUs, 1)
	}
	cards, count, err := h.candidates(m, test, need.GPUs)
	if err != nil {
		return request, err
	}
	if need.Group == record.Shared {
		cards = preferred(cards, count, func(c *gpu.Device) bool { return !m.unshared[c] })
		tooSmall := h.options.FewerGPUs && slices.ContainsFunc(largeEnough(cards, count, need.MemoryMiB),
			func(c *gpu.Device) bool { return c.CapacityMiB < need.MemoryMiB })
		if !tooSmall && !fillsPool(cards, need) && !slices.ContainsFunc(cards, func(c *gpu.Device) bool { return m.unshared[c] }) {
			request.BudgetMiB = need.MemoryMiB
			if len(need.CardsMiB) == count {
				request.BudgetsMiB = need.CardsMiB
			}
		}
	}
	if request.BudgetMiB == 0 {
		request.PeakMiB = max(need.PeakMiB, need.MemoryMiB)
		if count > 0 {
			cards = largeEnough(cards, count, request.PeakMiB)
		}
	}
	if h.keepsAny() {
		request.ResidentMiB = math.MaxInt32 // A fixture's memory stays until its tests have run.
	}
	request.Cards, request.Count = ledgerCandidates(cards), count
	return request, nil
}

// candidates returns the cards that a test may be given, the preferred first, and how many of them
// it gets. A count of 0 is all.
func (h *Host) candidates(m *machine, test *Test, count int) ([]*gpu.Device, int, error) {
	cards := m.cards
	if test.Cards != nil {
		cards = withUUIDs(m.cards, gpu.UUIDs(test.Cards)...)
	}
	if len(cards) == 0 {
		return nil, 0, m.noCards()
	}
	// A test that gets fewer cards than it asks for may skip itself and pass, so that takes FewerGPUs.
	needed := min(cmp.Or(count, len(cards)), len(cards))
	if h.options.FewerGPUs {
		needed = 1
	}
	cards, err := m.healthy(cards, needed)
	if err != nil {
		return nil, 0, err
	}
	// A process sees either whole GPUs or a single MIG instance.
	if whole := slices.DeleteFunc(slices.Clone(cards), func(c *gpu.Device) bool { return c.MIG }); count != 1 && len(whole) < len(cards) {
		switch {
		case len(whole) > 0:
			cards = whole
		case count > 1 && !h.options.FewerGPUs:
			return nil, 0, fmt.Errorf("%w: it needs %d cards, and a process can use only one of the job's MIG instances", ledger.ErrNeverFits, count)
		default:
			largest := slices.MaxFunc(cards, func(a, b *gpu.Device) int { return cmp.Compare(a.CapacityMiB, b.CapacityMiB) })
			cards, count = largeEnough(cards, 1, largest.CapacityMiB), 1
		}
	}
	if h.options.FewerGPUs {
		count = min(count, len(cards))
	}
	first := withUUIDs(cards, gpu.UUIDs(test.Prefer)...)
	return slices.Concat(first, slices.DeleteFunc(cards, func(c *gpu.Device) bool { return slices.Contains(first, c) })), count, nil
}

func (m *machine) noCards() error {
	mask, masked := os.LookupEnv(gpu.MaskVariable)
	switch {
	case m.prohibited > 0:
		return fmt.Errorf("%w: the job's cards are in the prohibited compute mode (see nvidia-smi --compute-mode)", ledger.ErrNeverFits)
	case masked:
		return fmt.Errorf("%w: %s=%q leaves the job no card", ledger.ErrNeverFits, gpu.MaskVariable, mask)
	}
	return fmt.Errorf("%w: the driver reports no card", ledger.ErrNeverFits)
}

// preferred narrows cards to those that pass a check, unless that leaves too few.
func preferred(cards []*gpu.Device, count int, check func(*gpu.Device) bool) []*gpu.Device {
	if passed := slices.DeleteFunc(slices.Clone(cards), func(c *gpu.Device) bool { return !check(c) }); len(passed) >= count {
		return passed
	}
	return cards
}

func largeEnough(cards []*gpu.Device, count int, mib int64) []*gpu.Device {
	return preferred(cards, count, func(c *gpu.Device) bool { return c.CapacityMiB >= mib })
}

// bestConnected returns a ledger.Wait.Choose. It reads the links when it first has a choice to make.
func bestConnected(cards []*gpu.Device) func([]string, int) []string {
	matrix := sync.OnceValue(func() *links.Matrix {
		m, _ := gpu.Links(cards) // Without a matrix, Best takes the first cards.
		return m
	})
	all := memoryIDs(cards)
	return func(uuids []string, count int) []string {
		var positions []int
		for _, uuid := range uuids {
			positions = append(positions, slices.Index(all, uuid))
		}
		var chosen []string
		for _, position := range matrix().Best(positions, count) {
			chosen = append(chosen, all[position])
		}
		return chosen
	}
}
