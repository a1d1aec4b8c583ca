package bandwidth

import (
	"math/big"
	"time"

	"github.com/gpuci/gpuci/internal/size"
)

// LinkKind is a family of links.
type LinkKind string

// The kinds of link.
const (
	HostLinks LinkKind = "host" // between pinned host memory and each card
	PeerLinks LinkKind = "peer" // between each two cards
)

// LinkKinds are the words of the flag that picks links.
var LinkKinds = Choices[LinkKind]{Names: []LinkKind{HostLinks, PeerLinks}, None: true}

// Options say what to measure, how long for, and how to judge it. Start from DefaultOptions.
type Options struct {
	Devices   []int // CUDA ordinals, in the order to report them; nil is every card
	Selection Selection
	// FreeShare of each card's free memory is the scratch allocation. Nil is 95%, or a quarter on a
	// card whose memory is the host's.
	FreeShare *big.Rat
	Prime     int64
	Streams   int // of the concurrent mode
	Runs      int
	Launches  int // in a sample; 0 is enough to hide the cost of a launch

	Links    []LinkKind
	LinkSize int64

	SampleBudget time.Duration // for one figure
	SweepBudget  time.Duration // for a card's sampled chunks; 0 is no limit
	Timeout      time.Duration // for one call into the driver

	Gate Gate
	// Notify receives progress, a line at a time and one call at a time. It may be nil.
	Notify func(line string)
}

// DefaultOptions are the short check of every card.
func DefaultOptions() Options {
	return Options{
		Selection: Selection{
			Tests: PlainTests,
			Modes: []Mode{Sequential},
			Pools: []Pool{AutoBlocks},
			Kinds: []Kind{Int4},
		},
		Prime: DefaultPrime, Streams: 8, Runs: 1,
		Links: LinkKinds.Names, LinkSize: 64 * size.MiB,
		SampleBudget: 100 * time.Millisecond, SweepBudget: 5 * time.Second, Timeout: time.Minute,
		Gate: Gate{Against: Standards.Names, PeakShare: 0.6, LinkShare: 0.3, Tolerance: 0.1},
	}
}

// PlainTests are the tests that the bench tunes, and runs by default.
var PlainTests = []Test{Read, Write, Copy}

// ScratchShare returns the share of a card's free memory to allocate.
func (o *Options) ScratchShare(integrated bool) *big.Rat {
	switch {
	case o.FreeShare != nil:
		return o.FreeShare
	case integrated:
		return big.NewRat(1, 4)
	}
	return big.NewRat(95, 100)
}
