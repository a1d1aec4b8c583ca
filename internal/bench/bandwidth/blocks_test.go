package bandwidth

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func chunksOf(pages ...int64) []Chunk {
	var chunks []Chunk
	start := int64(0)
	for _, n := range pages {
		chunks = append(chunks, Chunk{start, n * Alignment})
		start += n * Alignment
	}
	return chunks
}

func TestSplitBlocksBySize(t *testing.T) {
	for _, c := range []struct {
		blocks int
		pages  []int64
		want   []int
	}{
		{132, []int64{1, 1, 1, 1}, []int{33, 33, 33, 33}},
		{60, []int64{3, 1, 2}, []int{30, 10, 20}},
		{16, []int64{1, 1 << 20, 1}, []int{1, 14, 1}},
		{3, []int64{1 << 30, 1, 5}, []int{1, 1, 1}},
	} {
		if got := SplitBlocks(c.blocks, chunksOf(c.pages...)); !slices.Equal(got, c.want) {
			t.Errorf("%d blocks over %v pages gave %v, want %v", c.blocks, c.pages, got, c.want)
		}
	}
}

func TestSplitBlocksGivesEveryBlockToOneChunkAndEveryChunkABlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chunks := chunksOf(rapid.SliceOfN(rapid.Int64Range(1, 1<<28), 1, 40).Draw(t, "pages")...)
		blocks := rapid.IntRange(len(chunks), 1<<31-1).Draw(t, "blocks")
		shares, total := SplitBlocks(blocks, chunks), 0
		for i, share := range shares {
			exact := float64(blocks) * float64(chunks[i].Size) / float64(TotalSize(chunks))
			if off := float64(share) - exact; share < 1 || max(off, -off) > float64(len(chunks)) {
				t.Fatalf("chunk %d has %d blocks, and its exact share is %f", i, share, exact)
			}
			total += share
		}
		if total != blocks {
			t.Fatalf("%v add up to %d", shares, total)
		}
	})
}

func TestStrideVisitsEveryElementOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		elements := rapid.Int64Range(1, 5000).Draw(t, "elements")
		prime := rapid.OneOf(rapid.Int64Range(1, MaxPrime), rapid.Just(elements), rapid.Just[int64](2)).Draw(t, "prime")
		stride, seen := Stride(prime, elements), make([]bool, elements)
		for i := range elements {
			seen[i*stride%elements] = true
		}
		if stride < prime || stride >= 1<<32 || slices.Contains(seen, false) {
			t.Fatalf("the stride %d is out of range, or misses an element", stride)
		}
	})
}

func TestSpreadBeginsWithTheEndsAndKeepsEveryChunk(t *testing.T) {
	for n := range 40 {
		chunks := chunksOf(slices.Repeat([]int64{1}, n)...)
		spread := Spread(chunks)
		if !slices.Equal(slices.SortedFunc(slices.Values(spread), byAddress), chunks) {
			t.Errorf("%d chunks became %v", n, spread)
		}
		if n >= 3 && !slices.Equal(spread[:3], []Chunk{chunks[0], chunks[n-1], chunks[n/2]}) {
			t.Errorf("%d chunks begin with %v", n, spread[:3])
		}
	}
}
