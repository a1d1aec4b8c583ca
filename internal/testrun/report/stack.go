package report

import (
	"cmp"
	"math"
	"slices"
)

// block is something that holds an amount from start to end: memory on a card, or one row.
type block struct {
	start, end float64
	amount     int64
	pieces     []piece // Where stack put it.
}

// piece is a range of heights.
type piece struct{ low, high int64 }

func (p piece) size() int64 { return p.high - p.low }

// stack gives blocks heights at which none overlap, and returns the greatest. Room on a card need
// not be contiguous, so a block that fits no one gap is cut into pieces: the picture then rises
// above the capacity only if the blocks really did.
func stack(blocks []*block, capacity int64) int64 {
	blocks = slices.Clone(blocks)
	slices.SortStableFunc(blocks, func(a, b *block) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.amount, a.amount)) })
	var active []*block
	top := capacity
	for _, b := range blocks {
		active = slices.DeleteFunc(active, func(a *block) bool { return a.end <= b.start })
		b.pieces = fill(gaps(active, capacity), b.amount, capacity)
		active = append(active, b)
		for _, p := range b.pieces {
			top = max(top, p.high)
		}
	}
	return top
}

// gaps returns the free ranges from the bottom up. None crosses the capacity; the last has no end.
func gaps(active []*block, capacity int64) []piece {
	taken := []piece{{capacity, capacity}, {math.MaxInt64, math.MaxInt64}}
	for _, b := range active {
		taken = append(taken, b.pieces...)
	}
	slices.SortFunc(taken, func(a, b piece) int { return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.high, b.high)) })
	var free []piece
	var level int64
	for _, p := range taken {
		if p.low > level {
			free = append(free, piece{level, p.low})
		}
		level = max(level, p.high)
	}
	return free
}

// fill takes an amount from the lowest gap within the capacity that holds it all, or else from the
// largest such gaps first.
func fill(free []piece, amount, capacity int64) []piece {
	within := slices.IndexFunc(free, func(p piece) bool { return p.low >= capacity })
	if whole := slices.IndexFunc(free[:within], func(p piece) bool { return p.size() >= amount }); whole >= 0 {
		free = free[whole:]
	} else {
		slices.SortStableFunc(free[:within], func(a, b piece) int { return cmp.Compare(b.size(), a.size()) })
	}
	var pieces []piece
	for i := 0; amount > 0; i++ {
		part := min(amount, free[i].size())
		pieces, amount = append(pieces, piece{free[i].low, free[i].low + part}), amount-part
	}
	return pieces
}
