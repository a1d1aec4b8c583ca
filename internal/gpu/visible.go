package gpu

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// MaskVariable names the variable that chooses the cards a process sees.
const MaskVariable = "CUDA_VISIBLE_DEVICES"

// JobCards returns the cards that this process's CUDA_VISIBLE_DEVICES allows, in its order. It
// fails if one of them cannot be used.
func (d *Driver) JobCards() ([]*Device, error) {
	cards, err := d.Cards()
	if err != nil {
		return nil, err
	}
	if mask, set := os.LookupEnv(MaskVariable); set {
		cards = Visible(cards, mask)
	}
	for _, card := range cards {
		if card.Err != nil {
			return nil, fmt.Errorf("%v: %w", card, card.Err)
		}
	}
	return cards, nil
}

// Visible applies a device mask as CUDA does. Entries are indices in PCI order, UUID prefixes or
// MIG names, and the list ends at the first that names no card or more than one. A repeated card
// counts once.
func Visible(cards []*Device, mask string) []*Device {
	var visible []*Device
	for entry := range strings.SplitSeq(mask, ",") {
		card := named(cards, strings.TrimSpace(entry))
		if card == nil {
			break
		}
		if !slices.Contains(visible, card) {
			visible = append(visible, card)
		}
	}
	return visible
}

func named(cards []*Device, entry string) *Device {
	if index, err := strconv.Atoi(entry); err == nil {
		if i := slices.IndexFunc(cards, func(c *Device) bool { return c.Index == index }); i >= 0 {
			return cards[i]
		}
		return nil
	}
	if !strings.HasPrefix(entry, "GPU-") && !strings.HasPrefix(entry, "MIG-") {
		return nil
	}
	var match *Device
	for _, card := range cards {
		if strings.HasPrefix(strings.ToLower(card.UUID), strings.ToLower(entry)) {
			if match != nil {
				return nil
			}
			match = card
		}
	}
	return match
}

// Mask returns the value of CUDA_VISIBLE_DEVICES that shows exactly these cards.
func Mask(cards []*Device) string {
	return strings.Join(UUIDs(cards), ",")
}

// UUIDs returns the cards' UUIDs, in order.
func UUIDs(cards []*Device) []string {
	uuids := make([]string, len(cards))
	for i, card := range cards {
		uuids[i] = card.UUID
	}
	return uuids
}
