package bandwidth

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// FormatBytes prints a size for people, in the largest binary unit that it reaches, to three decimals.
func FormatBytes(bytes int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	value, unit := float64(bytes), 0
	for ; value >= 1024 && unit < len(units)-1; unit++ {
		value /= 1024
	}
	if bytes == 0 {
		return "0"
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 3, 64), "0"), ".") + units[unit]
}

var sharePattern = regexp.MustCompile(`^\s*(\d{1,9}\.?\d{0,20}|\.\d{1,20})\s*(%?)\s*$`)

// ParseShare reads a share from 0 to 1, written as a fraction ("0.6") or a percentage ("60%").
func ParseShare(text string) (*big.Rat, error) {
	match := sharePattern.FindStringSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("%q is not a share such as 0.6 or 60%%", text)
	}
	share, _ := new(big.Rat).SetString(match[1])
	if match[2] != "" {
		share.Quo(share, big.NewRat(100, 1))
	}
	if share.Cmp(big.NewRat(1, 1)) > 0 {
		return nil, fmt.Errorf("%q is more than the whole: write a fraction up to 1, or a percentage with its %% sign", text)
	}
	return share, nil
}

// MemoryPeak returns a card's rated memory bandwidth in GB/s, or 0 if either figure is unknown.
func MemoryPeak(clockKHz, busBits int) float64 {
	const transfersPerClock = 2
	return transfersPerClock * float64(max(0, clockKHz)) * float64(max(0, busBits)) / 8 / 1e6
}

// PCIePeak returns what a link can carry one way in GB/s, or 0 for an unknown generation.
func PCIePeak(generation, lanes int) float64 {
	// Gigatransfers a second, times the share that the line code leaves.
	perLane := map[int]float64{
		1: 2.5 * 8 / 10, 2: 5.0 * 8 / 10,
		3: 8.0 * 128 / 130, 4: 16.0 * 128 / 130, 5: 32.0 * 128 / 130,
		6: 64.0 * 242 / 256,
	}
	return perLane[generation] * float64(lanes) / 8
}

// NVLinkPeak returns what so many NVLinks of a card with the given compute capability can carry one
// way in GB/s, or 0 for a card whose links are not known.
func NVLinkPeak(count, major, minor int) float64 {
	perLink := 0.0
	switch {
	case major == 8 && minor == 6: // The bridges of the RTX 3090, A40 and A6000.
		perLink = 14.0625
	case major >= 7 && major <= 9: // NVLink 2 to 4.
		perLink = 25
	case major == 10: // NVLink 5.
		perLink = 50
	}
	return float64(count) * perLink
}
