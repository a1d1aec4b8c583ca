package bandwidth

import (
	"cmp"
	"fmt"
	"math/big"
	"math/bits"
	"slices"

	"github.com/gpuci/gpuci/internal/size"
)

// Selection is what the user asked to have measured on each card.
type Selection struct {
	Named     []NamedChunk // takes precedence over ChunkSize
	ChunkSize int64        // 0, with no Named, lets the plan choose

	Tests []Test
	Modes []Mode
	Pools []Pool
	Kinds []Kind

	Blocks      int      // of CustomBlocks
	Threads     int      // in a block; 0 is the most, or the tuned number for AutoBlocks
	ThreadShare *big.Rat // of Threads; nil is all of them
}

// Limits are the properties of a card that shape its plan. Zero is unknown, as in a dry run.
type Limits struct {
	Multiprocessors int
	MaxThreads      int
	L2Bytes         int64
	PeakGBs         float64
}

// Case is one combination of the selection's lists.
type Case struct {
	Test Test `json:"test"`
	Mode Mode `json:"mode"`
	Pool Pool `json:"pool"`
	Kind Kind `json:"kind"`
	// Blocks and Threads shape each launch. In a plan, 0 leaves the choice to the tuning pass.
	Blocks  int `json:"blocks,omitempty"`
	Threads int `json:"threads,omitempty"`
}

func (c Case) String() string { return fmt.Sprintf("%s %s %s %s", c.Test, c.Mode, c.Pool, c.Kind) }

// SameChoices reports whether two cases differ at most in the shape of their launch.
func (c Case) SameChoices(other Case) bool {
	return c.Test == other.Test && c.Mode == other.Mode && c.Pool == other.Pool && c.Kind == other.Kind
}

// Tuned reports whether a planned case is one that should come near the card's peak.
func (c Case) Tuned() bool {
	return c.Pool == AutoBlocks && c.Kind == Int4 && c.Threads == 0 && c.Mode == Sequential && c.Test == c.Test.Plain()
}

// Skipped is a case that cannot run.
type Skipped struct {
	Case
	Reason string `json:"reason"`
}

// Plan is what will be measured on one card.
type Plan struct {
	Version      int     `json:"version"`
	ScratchBytes int64   `json:"scratch_bytes"`
	Chunks       []Chunk `json:"chunks"`
	// Sampled says that the plan chose the chunks. Sequential cases then visit them in Spread order
	// for as long as time allows, and the other modes take only a few.
	Sampled bool      `json:"sampled"`
	Cases   []Case    `json:"cases"`
	Skipped []Skipped `json:"skipped"`

	// Tuning is where launch shapes are compared.
	Tuning Chunk `json:"-"`
	// Reference is where the tuned kernels are measured beside the driver's copy.
	Reference Chunk `json:"-"`
	// Together are the chunks of the concurrent and distributed modes.
	Together []Chunk `json:"-"`
}

const (
	// sampledTogether is the number of chunks that a sampled plan runs at once.
	sampledTogether = 8
	// The reference figures are the ones to quote. A launch takes some microseconds to start and to
	// drain, which is over 1% of an H100's pass through 1 GiB, so their chunk is larger.
	referenceMultiple = 4
	maxReference      = 4 * size.GiB
)

// NewPlan fits a selection to a card. An error is the user's, and names the flag.
func NewPlan(s Selection, card Limits, scratch int64) (*Plan, error) {
	if scratch < Alignment {
		return nil, fmt.Errorf("--free-mem-fraction: it leaves less than %s of scratch memory", FormatBytes(Alignment))
	}
	plan := &Plan{Version: 1, ScratchBytes: scratch, Cases: []Case{}, Skipped: []Skipped{}}
	plan.Tuning = Chunk{Size: min(card.minJudgedSize(), scratch)}
	plan.Reference = Chunk{Size: min(referenceMultiple*plan.Tuning.Size, maxReference, scratch)}
	if err := plan.cut(s); err != nil {
		return nil, err
	}
	if card.MaxThreads > 0 && s.Threads > card.MaxThreads {
		return nil, fmt.Errorf("--threads: %d is more than the %d that a block of this card has", s.Threads, card.MaxThreads)
	}
	for _, mode := range s.Modes {
		for _, pool := range s.Pools {
			for _, kind := range s.Kinds {
				for _, test := range s.Tests {
					plan.add(Case{Test: test, Mode: mode, Pool: pool, Kind: kind}, s, card)
				}
			}
		}
	}
	return plan, nil
}

// minJudgedSize is large enough that the cache and the cost of a launch each change a rate by a few
// percent at most.
func (l Limits) minJudgedSize() int64 {
	const cacheMultiple, launchSeconds = 20, 60e-6
	if l.L2Bytes == 0 {
		return size.GiB
	}
	least := max(cacheMultiple*l.L2Bytes, int64(l.PeakGBs*1e9*launchSeconds))
	return min(int64(1)<<bits.Len64(uint64(least-1)), maxReference)
}

func (p *Plan) cut(s Selection) (err error) {
	flag := "--chunk-size"
	if len(s.Named) > 0 {
		flag = "--arbitrary"
		p.Chunks, err = place(p.ScratchBytes, s.Named)
	} else {
		p.Sampled = s.ChunkSize == 0
		p.Chunks, err = tile(p.ScratchBytes, cmp.Or(s.ChunkSize, min(p.Tuning.Size, size.GiB)))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	p.Together = p.Chunks
	if p.Sampled && len(p.Chunks) > sampledTogether {
		p.Together = Spread(p.Chunks)[:sampledTogether]
		slices.SortFunc(p.Together, byAddress)
	}
	return nil
}

func (p *Plan) add(c Case, s Selection, card Limits) {
	chunks := len(p.Together)
	if c.Mode == Sequential {
		chunks = len(p.Chunks)
	}
	c.Blocks, c.Threads = s.blocks(c.Pool, card, chunks), s.threads(c.Pool, card)
	if c.Mode == Distributed && c.Blocks > 0 && c.Blocks < chunks {
		reason := fmt.Sprintf("each of the %d chunks needs a block, and the pool has %d", chunks, c.Blocks)
		p.Skipped = append(p.Skipped, Skipped{Case: c, Reason: reason})
		return
	}
	p.Cases = append(p.Cases, c)
}

func (s Selection) blocks(pool Pool, card Limits, chunks int) int {
	switch pool {
	case SingleBlock:
		return 1
	case SharedBlocks:
		return min(card.Multiprocessors, max(1, card.Multiprocessors/chunks))
	case AllBlocks:
		return card.Multiprocessors
	case CustomBlocks:
		return s.Blocks
	default:
		return 0
	}
}

func (s Selection) threads(pool Pool, card Limits) int {
	whole := s.ThreadShare == nil || s.ThreadShare.IsInt()
	if pool == AutoBlocks && s.Threads == 0 && whole {
		return 0
	}
	const usualMost = 1024
	threads := cmp.Or(s.Threads, card.MaxThreads, usualMost)
	if whole {
		return threads
	}
	share := new(big.Rat).Mul(big.NewRat(int64(threads), 1), s.ThreadShare)
	return max(1, int(new(big.Int).Quo(share.Num(), share.Denom()).Int64()))
}
