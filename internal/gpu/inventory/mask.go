package inventory

import (
	"slices"
	"strconv"
	"strings"
)

// Find returns the position of the card that one entry of CUDA_VISIBLE_DEVICES
// names, or -1 if it names none or several. An entry is an index in PCI order,
// or the start of a GPU's or a MIG instance's UUID.
func Find(cards []Card, entry string) int {
	if index, err := strconv.Atoi(entry); err == nil {
		return slices.IndexFunc(cards, func(c Card) bool { return c.Index == index })
	}
	if !strings.HasPrefix(entry, "GPU-") && !strings.HasPrefix(entry, "MIG-") {
		return -1
	}
	matches := func(c Card) bool { return strings.HasPrefix(strings.ToLower(c.UUID), strings.ToLower(entry)) }
	first := slices.IndexFunc(cards, matches)
	if slices.ContainsFunc(cards[first+1:], matches) {
		return -1
	}
	return first
}
