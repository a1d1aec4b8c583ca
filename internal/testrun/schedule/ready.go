package schedule

import "math/bits"

// readySet holds the tasks that could start, by rank. It is a binary tree whose nodes keep the
// least demand below them, so a search for the first task that fits skips most of those that do
// not. That keeps planning near linear in the number of tasks.
type readySet struct {
	leaves int
	nodes  []readyNode // nodes[1] is the root.
}

type readyNode struct {
	occupied bool
	least    demand
}

func newReadySet(ranks int) readySet {
	leaves := 1 << bits.Len(uint(max(ranks, 1)-1))
	return readySet{leaves, make([]readyNode, 2*leaves)}
}

func (s *readySet) add(rank int, d *demand) { s.set(rank, readyNode{true, *d}) }
func (s *readySet) remove(rank int)         { s.set(rank, readyNode{}) }
func (s *readySet) has(rank int) bool       { return s.nodes[s.leaves+rank].occupied }

func (s *readySet) set(rank int, value readyNode) {
	for i := s.leaves + rank; i > 0 && s.nodes[i] != value; i /= 2 {
		s.nodes[i] = value
		switch sibling := &s.nodes[i^1]; {
		case !sibling.occupied:
		case value.occupied:
			value.least = value.least.least(&sibling.least)
		default:
			value = *sibling
		}
	}
}

// first returns the lowest rank, from a given one on, whose demand is accepted; or -1. accept must
// also hold for anything less than a demand that it accepts. Each refusal costs one of *steps,
// and the search gives up when none is left.
func (s *readySet) first(from int, accept func(*demand) bool, steps *int) int {
	if from >= s.leaves {
		return -1
	}
	i := s.leaves + from
	for i%2 == 0 {
		i /= 2
	}
	for *steps > 0 {
		node := &s.nodes[i]
		if node.occupied && accept(&node.least) {
			if i >= s.leaves {
				return i - s.leaves
			}
			i *= 2
			continue
		}
		if node.occupied {
			*steps--
		}
		// Move to the next subtree on the right, unless this is the last of its level.
		if i++; i&(i-1) == 0 {
			break
		}
		i >>= bits.TrailingZeros(uint(i))
	}
	return -1
}
