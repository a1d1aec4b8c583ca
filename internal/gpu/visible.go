package gpu

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

// MaskVariable names the variable that chooses the cards a process sees.
const MaskVariable = "CUDA_VISIBLE_DEVICES"

// Visible applies a device mask as CUDA does. Entries are indices in PCI order, UUID prefixes or
// MIG names, and the list ends at the first that names no card or more than one. A repeated card
// counts once.
func Visible(cards []*Device, mask string) []*Device {
	var visible []*Device
	for entry := range strings.SplitSeq(mask, ",") {
		card := named(cards, strings.TrimSpace(entry))
		if card == nil && strings.HasPrefix(strings.TrimSpace(entry), "GPU-") {
			card = unreadable(cards, visible)
		}
		if card == nil {
			break
		}
		if !slices.Contains(visible, card) {
			visible = append(visible, card)
		}
	}
	return visible
}

// unreadable returns a card that is too sick to give its UUID, and so may be the one that an entry
// names. Ending the list there instead would hide the healthy cards after it.
func unreadable(cards, taken []*Device) *Device {
	if i := slices.IndexFunc(cards, func(c *Device) bool { return c.UUID == "" && !slices.Contains(taken, c) }); i >= 0 {
		return cards[i]
	}
	return nil
}

func named(cards []*Device, entry string) *Device {
	described := make([]inventory.Card, len(cards))
	for i, card := range cards {
		described[i] = card.Card
	}
	if i := inventory.Find(described, entry); i >= 0 {
		return cards[i]
	}
	return nil
}

// Mask returns the value of CUDA_VISIBLE_DEVICES that shows exactly these cards.
func Mask(cards []*Device) string {
	return strings.Join(UUIDs(cards), ",")
}

// OrderSetting makes CUDA number the cards as IndexMask does.
const OrderSetting = "CUDA_DEVICE_ORDER=PCI_BUS_ID"

// IndexMask is Mask with indices. It is right only beside OrderSetting, and if Job.Numbered is set.
func IndexMask(cards []*Device) string {
	indices := make([]string, len(cards))
	for i, card := range cards {
		indices[i] = strconv.Itoa(card.Index)
	}
	return strings.Join(indices, ",")
}

// UUIDs returns the cards' UUIDs, in order.
func UUIDs(cards []*Device) []string {
	uuids := make([]string, len(cards))
	for i, card := range cards {
		uuids[i] = card.UUID
	}
	return uuids
}
