package placement

import (
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// This file looks for a better CUDA_VISIBLE_DEVICES for one node, by a local search. It starts from two
// orders: the present one, and a greedy one that gives each group of the busiest kind the best GPUs left.
// In each it swaps pairs of GPUs for as long as a swap lowers the cost, so a still better order may exist.
//
// Costs are compared kind by kind, in the order of Layout.Busy: tensor groups first, then context, expert,
// sharding, data and pipeline groups. For example, if NVLink joins GPUs 0-3 and 1-2, the tp groups [0 1] and
// [2 3] each span two NVLink islands. With the order 0,3,1,2 each lies within one.

// maxReordered is the most visible GPUs for which a better order is sought.
const maxReordered = 32

// orderSearch looks for a better assignment of one node's visible GPUs to its
// local ranks. An order lists the local ranks' GPUs, and then the unused ones.
type orderSearch struct {
	node      *Node
	matrix    *links.Matrix
	hasNVLink bool
	kinds     []ranks.Kind
	parts     [][][]int // for each kind, the local ranks that share a group
	costs     map[gpuSet]links.Connection
}

type gpuSet [links.MaxGPUs / 64]uint64

// cost is compared element by element: for the busiest kind, then for the next.
// A kind has one element for each of islands, pairs with no peer access, pairs
// across NUMA nodes, and the slowness of the weakest links.
type cost []int

const costsPerKind = 4

func newOrderSearch(node *Node, kinds []ranks.Kind, labels [][]byte) *orderSearch {
	m := node.Machine.Links
	s := &orderSearch{node: node, matrix: m, hasNVLink: m.HasNVLink(), kinds: kinds, costs: map[gpuSet]links.Connection{}}
	for _, kindLabels := range labels {
		parts := make([][]int, len(kindLabels))
		for local, label := range kindLabels {
			parts[label] = append(parts[label], local)
		}
		s.parts = append(s.parts, slices.DeleteFunc(parts, func(part []int) bool { return len(part) < 2 }))
	}
	return s
}

// run improves two orders, a greedy one and the present one, by swapping pairs.
// It returns nil if neither ends up better than the present order.
func (s *orderSearch) run() *Advice {
	present := s.cost(s.node.visible)
	best, bestCost := s.node.visible, present
	for _, order := range [][]int{s.greedy(), slices.Clone(s.node.visible)} {
		if c := s.improve(order); slices.Compare(c, bestCost) < 0 {
			best, bestCost = order, c
		}
	}
	advice := &Advice{Devices: best[:len(s.node.Ranks)]}
	for i, kind := range s.kinds {
		if from, to := i*costsPerKind, (i+1)*costsPerKind; slices.Compare(bestCost[from:to], present[from:to]) < 0 {
			advice.Improves = append(advice.Improves, kind.Name)
		}
	}
	if len(advice.Improves) == 0 {
		return nil
	}
	return advice
}

// greedy gives each group of the busiest kind on the node the best GPUs left.
func (s *orderSearch) greedy() []int {
	free := slices.Clone(s.node.visible)
	order := slices.Repeat([]int{-1}, len(free))
	if busiest := slices.IndexFunc(s.parts, func(parts [][]int) bool { return len(parts) > 0 }); busiest >= 0 {
		for _, part := range s.parts[busiest] {
			chosen := s.matrix.Best(free, len(part))
			for i, local := range part {
				order[local] = chosen[i]
			}
			free = slices.DeleteFunc(free, func(gpu int) bool { return slices.Contains(chosen, gpu) })
		}
	}
	for local := range order {
		if order[local] < 0 {
			order[local], free = free[0], free[1:]
		}
	}
	return order
}

// improve swaps GPUs in place until no swap helps, and returns the final cost.
func (s *orderSearch) improve(order []int) cost {
	best := s.cost(order)
	for improved := true; improved; {
		improved = false
		for i := range s.node.Ranks {
			for j := i + 1; j < len(order); j++ {
				order[i], order[j] = order[j], order[i]
				if c := s.cost(order); slices.Compare(c, best) < 0 {
					best, improved = c, true
				} else {
					order[i], order[j] = order[j], order[i]
				}
			}
		}
	}
	return best
}

func (s *orderSearch) cost(order []int) cost {
	total := make(cost, 0, costsPerKind*len(s.kinds))
	for i := range s.kinds {
		var islands, noPeer, numa, slowness int
		for _, part := range s.parts[i] {
			c := s.connection(order, part)
			if s.hasNVLink {
				islands += c.Islands
			}
			if c.Islands > 1 {
				noPeer += len(c.NoPeer)
				numa += len(c.AcrossNUMA)
			}
			slowness -= c.Weakest.Score()
		}
		total = append(total, islands, noPeer, numa, slowness)
	}
	return total
}

func (s *orderSearch) connection(order, part []int) links.Connection {
	var set gpuSet
	for _, local := range part {
		set[order[local]/64] |= 1 << (order[local] % 64)
	}
	c, known := s.costs[set]
	if !known {
		gpus := make([]int, len(part))
		for i, local := range part {
			gpus[i] = order[local]
		}
		c = s.matrix.Connection(gpus)
		s.costs[set] = c
	}
	return c
}
