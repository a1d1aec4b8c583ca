package gpu

import (
	"os"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/gpu/nvml"
)

// Job is the part of the machine that this process's CUDA_VISIBLE_DEVICES allows.
type Job struct {
	// Cards are in the mask's order. One that cannot be used keeps its place, with Err set.
	Cards []*Device
	// Numbered says that CUDA counts the cards as Device.Index does, given OrderSetting. It does
	// not under MIG, and may not while any card of the machine is unreadable.
	Numbered bool
	// Layout is set if every card had to be opened, and can spare the next process that work.
	Layout Layout
}

// Layout lists a machine's GPUs by NVML's index. A mask names cards by UUID or by PCI order, and NVML
// gives neither without opening the card, which is slow. A stored layout says which ones to open.
type Layout []inventory.Card

// Job opens the job's cards. It opens no others if it is given a layout that is still true.
func (d *Driver) Job(known Layout) (Job, error) {
	mask, masked := os.LookupEnv(MaskVariable)
	if masked {
		if cards, ok := d.openKnown(known, mask); ok {
			return Job{Cards: cards, Numbered: true}, nil
		}
	}
	all, err := d.Cards()
	if err != nil {
		return Job{}, err
	}
	job := Job{Cards: all, Numbered: !slices.ContainsFunc(all, func(c *Device) bool { return c.MIG || c.Err != nil })}
	if masked {
		job.Cards = Visible(all, mask)
	}
	if masked && job.Numbered {
		job.Layout = layoutOf(all)
	}
	return job, nil
}

// layoutOf returns nil if NVML counts a card that is not in the list.
func layoutOf(cards []*Device) Layout {
	layout := make(Layout, len(cards))
	for _, card := range cards {
		if card.number >= len(layout) {
			return nil
		}
		layout[card.number] = card.Card
	}
	return layout
}

// openKnown opens the cards that a mask names in a layout, and reports whether they are as expected.
func (d *Driver) openKnown(known Layout, mask string) ([]*Device, bool) {
	if count, err := call(d, "nvmlDeviceGetCount", nvml.DeviceGetCount); err != nil || count != len(known) {
		return nil, false
	}
	expected := make([]*Device, len(known))
	for number, card := range known {
		expected[number] = &Device{Card: card, number: number}
	}
	var cards []*Device
	for _, want := range Visible(expected, mask) {
		card := d.open(want.number)
		if card.Err != nil || card.UUID != want.UUID || !slices.Equal(card.instances(), []*Device{card}) {
			return nil, false
		}
		card.Index = want.Index
		cards = append(cards, card)
	}
	return cards, len(cards) == strings.Count(mask, ",")+1
}

// JobCards returns the cards that this process's CUDA_VISIBLE_DEVICES allows, in its order. It
// fails with a *CardError if one of them cannot be used.
func (d *Driver) JobCards() ([]*Device, error) {
	job, err := d.Job(nil)
	for _, card := range job.Cards {
		if card.Err != nil {
			return nil, &CardError{Card: card, Err: card.Err}
		}
	}
	return job.Cards, err
}
