package bandwidth

import (
	"cmp"
	"math/bits"
	"slices"
)

// Limits under which the strided kernels' arithmetic fits 64 bits.
const (
	MaxBlocks = 1 << 22
	MaxPrime  = 4_000_000_000
)

// DefaultPrime is the stride of the strided tests: the prime next below 2^32 divided by the golden
// ratio. Its bits are mixed, so it stays a long step modulo any power of two.
const DefaultPrime = 2_654_435_761

// SplitBlocks shares blocks among chunks in proportion to their sizes. Each chunk gets at least
// one, so there must be as many blocks as chunks.
func SplitBlocks(blocks int, chunks []Chunk) []int {
	// From the smallest chunk up, each takes its share of what is left. A chunk that is raised to
	// one block is thus paid for by the larger ones, and the largest takes the remainder.
	order := make([]int, len(chunks))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(chunks[a].Size, chunks[b].Size) })
	shares := make([]int, len(chunks))
	bytes := TotalSize(chunks)
	for _, i := range order {
		high, low := bits.Mul64(uint64(blocks), uint64(chunks[i].Size))
		share, _ := bits.Div64(high, low, uint64(bytes))
		shares[i] = max(1, int(share))
		blocks, bytes = blocks-shares[i], bytes-chunks[i].Size
	}
	return shares
}

// Stride returns the first number from prime upwards with which (i * stride) % elements visits
// every element.
func Stride(prime, elements int64) int64 {
	for gcd(prime, elements) != 1 {
		prime++
	}
	return prime
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Spread reorders chunks so that every prefix is spread over the whole range: both ends, then the
// middle, then the middles of the halves.
func Spread(chunks []Chunk) []Chunk {
	if len(chunks) < 3 {
		return slices.Clone(chunks)
	}
	spread := []Chunk{chunks[0], chunks[len(chunks)-1]}
	for gaps := [][]Chunk{chunks[1 : len(chunks)-1]}; len(gaps) > 0; gaps = gaps[1:] {
		if gap := gaps[0]; len(gap) > 0 {
			middle := len(gap) / 2
			spread = append(spread, gap[middle])
			gaps = append(gaps, gap[:middle], gap[middle+1:])
		}
	}
	return spread
}
