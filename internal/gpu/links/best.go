package links

import (
	"math/bits"
	"slices"
)

const (
	// exactLimit is the most candidates for which every subset is tried: at
	// worst 12,870 of them.
	exactLimit = 16
	// candidateLimit is the most candidates considered: a subset is a bit mask.
	candidateLimit = 64
)

// Best returns the n best-connected of the distinct GPUs in candidates, in the
// candidates' order, or nil if there are fewer than n.
//
// Best is the set with the fewest NVLink islands, and then with the highest
// sum over its pairs of link score, peer access and shared NUMA node. Ties go
// to earlier candidates, so the caller's own preference decides on a uniform
// machine or with a nil matrix. The choice is exact for up to 16 candidates,
// and greedy among the first 64 beyond that.
func (m *Matrix) Best(candidates []int, n int) []int {
	if n < 0 || n > len(candidates) {
		return nil
	}
	if m == nil || n < 2 || n == len(candidates) || n >= candidateLimit {
		return slices.Clone(candidates[:n])
	}
	s := m.newSearch(candidates[:min(len(candidates), candidateLimit)])
	if len(candidates) <= exactLimit {
		s.exact(0, 0, 0, n)
	} else {
		s.greedy(n)
	}
	chosen := make([]int, 0, n)
	for set := s.best; set != 0; set &= set - 1 {
		chosen = append(chosen, candidates[bits.TrailingZeros64(set)])
	}
	return chosen
}

// search finds the best subset. Bit i of a set stands for candidate i.
type search struct {
	weights [][]int
	nvlinks []uint64 // each candidate's NVLink neighbours

	best                 uint64
	bestSum, bestIslands int
}

func (m *Matrix) newSearch(candidates []int) *search {
	n := len(candidates)
	s := &search{weights: make([][]int, n), nvlinks: make([]uint64, n), bestIslands: n + 1}
	for i, a := range candidates {
		s.weights[i] = make([]int, n)
		for j, b := range candidates {
			s.weights[i][j] = m.weight(a, b)
			if m.Link(a, b).NVLinks() > 0 {
				s.nvlinks[i] |= 1 << j
			}
		}
	}
	return s
}

// weight scores a pair. Peer access is worth more than any difference between
// PCIe paths, and a shared NUMA node less than any.
func (m *Matrix) weight(a, b int) int {
	weight := 2 * m.Link(a, b).Score()
	if !m.Peer(a, b).Refused() {
		weight += nvlinkScore
	}
	if !m.SpansNUMA(a, b) {
		weight++
	}
	return weight
}

// exact tries every way to add need candidates, from next on, to set.
func (s *search) exact(set uint64, sum, next, need int) {
	if need == 0 {
		s.keepIfBest(set, sum)
		return
	}
	for i := next; i <= len(s.weights)-need; i++ {
		s.exact(set|1<<i, sum+s.gain(set, i), i+1, need-1)
	}
}

// greedy grows a set of n from each candidate, always by the best addition.
func (s *search) greedy(n int) {
	for seed := range s.weights {
		set, sum, gains := uint64(1)<<seed, 0, slices.Clone(s.weights[seed])
		for range n - 1 {
			next := -1
			for i, gain := range gains {
				if set&(1<<i) == 0 && (next < 0 || gain > gains[next]) {
					next = i
				}
			}
			set, sum = set|1<<next, sum+gains[next]
			for i, weight := range s.weights[next] {
				gains[i] += weight
			}
		}
		s.keepIfBest(set, sum)
	}
}

func (s *search) gain(set uint64, candidate int) int {
	sum, weights := 0, s.weights[candidate]
	for ; set != 0; set &= set - 1 {
		sum += weights[bits.TrailingZeros64(set)]
	}
	return sum
}

func (s *search) keepIfBest(set uint64, sum int) {
	if s.bestIslands == 1 && sum <= s.bestSum {
		return
	}
	if islands := s.islands(set); islands < s.bestIslands || islands == s.bestIslands && sum > s.bestSum {
		s.best, s.bestSum, s.bestIslands = set, sum, islands
	}
}

func (s *search) islands(set uint64) int {
	count := 0
	for ; set != 0; count++ {
		for frontier := set & -set; frontier != 0; {
			i := bits.TrailingZeros64(frontier)
			set &^= 1 << i
			frontier = (frontier | s.nvlinks[i]) & set
		}
	}
	return count
}
