package links

import "slices"

// Connection says how well a set of GPUs is joined. A ring need not use every
// pair, so a set that NVLink connects is whole even where two members have no
// direct link.
type Connection struct {
	// Weakest is the slowest link needed to join the set without leaving it.
	Weakest Link
	// Islands counts the parts that NVLink connects; a lone GPU is one.
	Islands int
	// AcrossNUMA lists the pairs on different NUMA nodes.
	AcrossNUMA [][2]int
	// NoPeer lists the pairs that have no peer access.
	NoPeer [][2]int
}

// Connection describes the distinct GPUs gpus, of which there is at least one.
func (m *Matrix) Connection(gpus []int) Connection {
	c := Connection{Weakest: Self, Islands: 1}
	for i, link := range m.spanningTree(gpus) {
		if i == 0 || link.Score() < c.Weakest.Score() {
			c.Weakest = link
		}
		if link.NVLinks() == 0 {
			c.Islands++
		}
	}
	for i, a := range gpus {
		for _, b := range gpus[i+1:] {
			pair := [2]int{min(a, b), max(a, b)}
			if m.SpansNUMA(a, b) {
				c.AcrossNUMA = append(c.AcrossNUMA, pair)
			}
			if m.Peer(a, b).Refused() {
				c.NoPeer = append(c.NoPeer, pair)
			}
		}
	}
	return c
}

// spanningTree returns the links of the fastest tree over gpus (Prim's method).
func (m *Matrix) spanningTree(gpus []int) []Link {
	rest := slices.Clone(gpus[1:])
	reach := make([]Link, len(rest)) // the best link from the tree to rest[i]
	tree := make([]Link, 0, len(rest))
	for joined := gpus[0]; len(rest) > 0; {
		next := 0
		for i, gpu := range rest {
			if link := m.Link(joined, gpu); reach[i] == "" || link.Score() > reach[i].Score() {
				reach[i] = link
			}
			if reach[i].Score() > reach[next].Score() {
				next = i
			}
		}
		joined, tree = rest[next], append(tree, reach[next])
		rest, reach = slices.Delete(rest, next, next+1), slices.Delete(reach, next, next+1)
	}
	return tree
}

// Islands splits gpus into the parts that NVLink connects, each in ascending
// order, and ordered by their first member in gpus.
func (m *Matrix) Islands(gpus []int) [][]int {
	var islands [][]int
	for rest := slices.Clone(gpus); len(rest) > 0; {
		island := []int{rest[0]}
		rest = rest[1:]
		for i := 0; i < len(island); i++ {
			from := island[i]
			rest = slices.DeleteFunc(rest, func(gpu int) bool {
				linked := m.Link(from, gpu).NVLinks() > 0
				if linked {
					island = append(island, gpu)
				}
				return linked
			})
		}
		slices.Sort(island)
		islands = append(islands, island)
	}
	return islands
}
