package links

import (
	"math/bits"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// wire returns a matrix whose links a function gives, for a below b.
func wire(n int, link func(a, b int) Link) *Matrix {
	m := &Matrix{GPUs: make([]GPU, n)}
	for range n {
		m.Links = append(m.Links, slices.Repeat([]Link{Self}, n))
	}
	for b := range n {
		for a := range b {
			m.Links[a][b] = link(a, b)
			m.Links[b][a] = m.Links[a][b]
		}
	}
	return m
}

// cube joins eight GPUs along the edges of a cube.
func cube() *Matrix {
	return wire(8, func(a, b int) Link {
		if bits.OnesCount(uint(a^b)) == 1 {
			return NVLink(1 + (a^b)/4)
		}
		return PHB
	})
}

func TestConnection(t *testing.T) {
	pairs := mustParse(t, fixture(t, "pairs.txt")+fixture(t, "peers.txt"))
	for _, c := range []struct {
		matrix *Matrix
		gpus   []int
		want   Connection
	}{
		{pairs, []int{3}, Connection{Weakest: Self, Islands: 1}},
		{pairs, []int{1, 0}, Connection{Weakest: "NV12", Islands: 1}},
		{pairs, []int{0, 2, 1, 3}, Connection{Weakest: PXB, Islands: 2}},
		{pairs, []int{4, 3}, Connection{Weakest: SYS, Islands: 2, AcrossNUMA: [][2]int{{3, 4}}, NoPeer: [][2]int{{3, 4}}}},
		// A ring need not use every pair, but cannot pass through another group's GPU.
		{cube(), []int{0, 1, 2, 3, 4, 5, 6, 7}, Connection{Weakest: "NV1", Islands: 1}},
		{cube(), []int{0, 3}, Connection{Weakest: PHB, Islands: 2}},
	} {
		if diff := cmp.Diff(c.want, c.matrix.Connection(c.gpus)); diff != "" {
			t.Errorf("GPUs %v (-want +got):\n%s", c.gpus, diff)
		}
	}
	if diff := cmp.Diff([][]int{{4, 5}, {0, 1}, {2}}, pairs.Islands([]int{5, 0, 2, 1, 4})); diff != "" {
		t.Error(diff)
	}
}

func TestSpansNUMA(t *testing.T) {
	for _, c := range []struct {
		link, first, second string
		want                bool
	}{
		{"NV4", "0-7 0", "8-15 1", true},
		{"NV4", "0-7 N/A", "8-15 N/A", true},
		{"NV4", "0-7 0", "8-15 0", false},
		{"NV4", "0-7 0", "N/A N/A", false},
		{"SYS", "", "", true},
	} {
		m := mustParse(t, "GPU0 GPU1 CPU Affinity NUMA Affinity\nGPU0 X "+c.link+" "+c.first+"\nGPU1 "+c.link+" X "+c.second)
		if got := m.SpansNUMA(0, 1); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestBest(t *testing.T) {
	pairs := mustParse(t, fixture(t, "pairs.txt"))
	many, large := make([]int, 24), wire(24, func(a, b int) Link {
		if a >= 19 && b < 23 {
			return NVLink(2)
		}
		return NODE
	})
	for i := range many {
		many[i] = i
	}
	for _, c := range []struct {
		matrix     *Matrix
		candidates []int
		n          int
		want       []int
	}{
		{pairs, []int{1, 2, 4, 5}, 2, []int{4, 5}},
		{pairs, []int{4, 1, 2}, 2, []int{1, 2}},
		{pairs, []int{5, 4, 3, 2, 1, 0}, 4, []int{3, 2, 1, 0}},
		{pairs, []int{3, 2, 1, 0}, 2, []int{3, 2}},
		{pairs, []int{3, 2}, 3, nil},
		{nil, []int{5, 1, 3}, 2, []int{5, 1}},
		{mustParse(t, fixture(t, "peers.txt")), []int{0, 4, 5}, 2, []int{4, 5}},
		{large, many, 4, []int{19, 20, 21, 22}},
	} {
		if got := c.matrix.Best(c.candidates, c.n); !slices.Equal(got, c.want) {
			t.Errorf("the best %d of %v are %v, want %v", c.n, c.candidates, got, c.want)
		}
	}
}

func TestNoSetHasFewerIslandsThanTheBest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := []int{0, 1, 2, 3, 4, 5, 6}
		m := wire(len(all), func(int, int) Link {
			return rapid.SampledFrom([]Link{SYS, NODE, PHB, PIX, "NV1", "NV12"}).Draw(t, "link")
		})
		n := rapid.IntRange(1, len(all)).Draw(t, "n")
		best := m.Best(all, n)
		for set := range uint(1) << len(all) {
			other := slices.DeleteFunc(slices.Clone(all), func(gpu int) bool { return set>>gpu&1 == 0 })
			if len(best) != n || len(other) == n && m.Connection(other).Islands < len(m.Islands(best)) {
				t.Fatalf("%v beats %v", other, best)
			}
		}
	})
}

func TestSets(t *testing.T) {
	if got := Set(nil).Add(0).Add(1).Add(2).Add(5).String(); got != "0-2,5" {
		t.Errorf("got %s", got)
	}
	for _, text := range []string{"", "N/A", "3-1", "1,", "1-2-3", "99999999999"} {
		if got := ParseSet(text); got != nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
