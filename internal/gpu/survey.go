package gpu

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/gpuci/gpuci/internal/gpu/health"
)

// CUDAView is what CUDA shows to this process. CUDA and NVML are separate libraries, and a sick
// card may be missing from either. The zero value means that CUDA did not say.
type CUDAView struct {
	// UUIDs has an entry for each card, which is empty if CUDA could not describe the card.
	UUIDs []string
	// Chosen says that the user picked these cards, so the others do not belong to the job.
	Chosen bool
}

// Match returns NVML's card for each of CUDA's, or nil where there is none. CUDA's cards that no UUID
// identifies are paired, in order, with the cards that do not answer in NVML.
func (v CUDAView) Match(cards []*Device) []*Device {
	matched := make([]*Device, len(v.UUIDs))
	for i, uuid := range v.UUIDs {
		// CUDA gives a MIG instance's UUID the prefix of a whole card.
		id := strings.TrimPrefix(uuid, "GPU-")
		if at := slices.IndexFunc(cards, func(c *Device) bool { return id != "" && strings.HasSuffix(c.UUID, id) }); at >= 0 {
			matched[i] = cards[at]
		}
	}
	for _, card := range Allowed(cards) {
		if at := slices.Index(matched, nil); at >= 0 && card.Err != nil && !slices.Contains(matched, card) {
			matched[at] = card
		}
	}
	return matched
}

// Allowed returns the cards that this process's device mask allows.
func Allowed(cards []*Device) []*Device {
	if mask, masked := os.LookupEnv(MaskVariable); masked {
		return Visible(cards, mask)
	}
	return cards
}

// Survey reads the health of a machine. The cards are all that Driver.Cards returned. The job's
// cards are those that CUDA shows, and also those that its mask allows and CUDA has left out, as it
// does with a card that has fallen off the bus. Survey creates no context and takes no GPU memory.
func Survey(cards []*Device, cuda CUDAView) *health.Machine {
	used, allowed := cuda.Match(cards), Allowed(cards)
	undescribed := 0 // cards that CUDA counts but cannot describe, although they answer in NVML
	for i, card := range used {
		if card == nil && cuda.UUIDs[i] == "" {
			undescribed++
		}
	}
	var leftOut []*Device
	switch {
	case cuda.UUIDs == nil:
		used = allowed
	case !cuda.Chosen && len(used)-undescribed < len(allowed):
		// CUDA also leaves out healthy cards: all but one MIG instance, and what an MPS daemon does not serve.
		partial := os.Getenv("CUDA_MPS_PIPE_DIRECTORY") != "" || slices.ContainsFunc(allowed, func(c *Device) bool { return c.MIG })
		partial = partial && undescribed == 0
		leftOut = slices.DeleteFunc(slices.Clone(allowed), func(c *Device) bool { return slices.Contains(used, c) || partial && c.Err == nil })
	}
	physical := slices.CompactFunc(slices.Clone(cards), func(a, b *Device) bool { return a.Index == b.Index })
	machine := &health.Machine{GPUs: make([]health.GPU, len(physical))}
	var group sync.WaitGroup
	for i, card := range physical {
		isPart := func(c *Device) bool { return c != nil && c.Index == card.Index }
		missing := slices.ContainsFunc(leftOut, isPart)
		group.Go(func() {
			state := card.readHealth(missing || slices.ContainsFunc(used, isPart))
			if missing && state.Error == "" {
				state.Error = "NVML lists it, but CUDA does not"
			}
			machine.GPUs[i] = state
		})
	}
	group.Wait()
	return machine
}
