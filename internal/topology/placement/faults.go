package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// fault is something that can be wrong with a group's connection.
type fault int

const (
	acrossNodes fault = iota
	acrossIslands
	acrossNUMA
	noPeer
	faultCount
)

// findFaults returns what is wrong with the part's connection. A part that NVLink connects has no fault:
// its traffic needs no peer access between other pairs, and never passes the CPUs, so NUMA does not matter.
func (p *part) findFaults() []fault {
	if p.Islands == 1 {
		return nil
	}
	var faults []fault
	if p.hasNVLink {
		faults = append(faults, acrossIslands)
	}
	if len(p.AcrossNUMA) > 0 && (p.Weakest == links.SYS || p.fitsNUMA) {
		faults = append(faults, acrossNUMA)
	}
	if len(p.NoPeer) > 0 {
		faults = append(faults, noPeer)
	}
	return faults
}

func largestNUMANode(m *links.Matrix) int {
	largest := 0
	for a := range m.GPUs {
		size := 0
		for b := range m.GPUs {
			if !m.SpansNUMA(a, b) {
				size++
			}
		}
		largest = max(largest, size)
	}
	return largest
}

// faultTally gathers one kind's faults, to make one finding of each.
type faultTally struct {
	kind  ranks.Kind
	cases [faultCount]faultCase
}

// faultCase counts the groups with a fault, and keeps the first as an example.
type faultCase struct {
	groups      int
	first, last int // the first ranks of the first and the last such group
	nodes       []*Node
	part        *part
}

func newFaultTally(kind ranks.Kind) *faultTally { return &faultTally{kind: kind} }

func (v *faultTally) notePart(group int, node *Node, p *part) {
	for _, f := range p.faults {
		if c := &v.cases[f]; v.matters(f, node, p) && c.note(group) {
			c.nodes, c.part = []*Node{node}, p
		}
	}
}

// matters reports whether a fault deserves a finding. Slow links do so for tensor
// groups only, because some other kind has to use the machine's far links. The
// exception is a group that has the node to itself and would fit in one NUMA node.
func (v *faultTally) matters(f fault, node *Node, p *part) bool {
	return v.kind.IsTensor() || f == noPeer || f == acrossNUMA && p.fitsNUMA && len(p.gpus) == len(node.Ranks)
}

func (v *faultTally) noteAcrossNodes(group int, nodes []*Node, touched []int) {
	if c := &v.cases[acrossNodes]; v.kind.IsTensor() && c.note(group) {
		for _, n := range touched {
			c.nodes = append(c.nodes, nodes[n])
		}
	}
}

// note counts a group once, and reports whether it is the first.
func (c *faultCase) note(group int) bool {
	if c.groups > 0 && c.last == group {
		return false
	}
	if c.groups, c.last = c.groups+1, group; c.groups == 1 {
		c.first = group
	}
	return c.groups == 1
}

func (v *faultTally) report(r *Result) {
	for f, c := range v.cases {
		if c.groups == 0 {
			continue
		}
		code, problem, remedy := c.explain(fault(f), v.kind)
		if fault(f) == acrossNodes && r.NVLinkDomain > 0 {
			problem = "leaves its NVLink domain: it " + problem
			remedy = fmt.Sprintf("Make %s the fastest axis, with a size that divides the domain's %d GPUs.", v.kind.Name, r.NVLinkDomain)
		}
		if advice := c.nodes[0].advice; fault(f) != acrossNodes && advice != nil && slices.Contains(advice.Improves, v.kind.Name) {
			remedy = "Set " + advice.Setting() + "."
		}
		others := ""
		if c.groups > 1 {
			others = fmt.Sprintf(" (%d of the %d %s groups are like this)", c.groups, v.kind.Count(), v.kind.Name)
		}
		r.report(finding.Warning, code, remedy, "the %s group of ranks %s %s%s", v.kind.Name, finding.Numbers(v.kind.Group(c.first)), problem, others)
	}
}

func (c *faultCase) explain(f fault, kind ranks.Kind) (code finding.Code, problem, remedy string) {
	node := c.nodes[0]
	switch f {
	case acrossNodes:
		names := make([]string, len(c.nodes))
		for i, n := range c.nodes {
			names[i] = n.Name
		}
		return finding.TensorAcrossNodes, fmt.Sprintf("crosses %s, so every layer waits for the network", phrase.List(names)),
			fmt.Sprintf("Make %s the fastest axis, with a size that divides the %s of a node; or give --nvlink-domain if NVLink joins the nodes.", kind.Name, phrase.Plural(len(node.Ranks), "rank"))
	case acrossIslands:
		var islands []string
		for _, island := range node.Machine.Links.Islands(c.part.gpus) {
			islands = append(islands, "{"+Mask(island)+"}")
		}
		return finding.TensorAcrossIslands, fmt.Sprintf("crosses NVLink islands on %s: only %s joins GPUs %s", node.Name, c.part.Weakest, strings.Join(islands, " and ")),
			fmt.Sprintf("Choose a %s that fits in one island, and GPUs that NVLink joins.", kind.Name)
	case acrossNUMA:
		return finding.SpansNUMA, fmt.Sprintf("spans NUMA nodes on %s, between GPUs %s", node.Name, pairList(c.part.AcrossNUMA, nil)),
			"Keep the group within one NUMA node, or bind each rank to its own GPU's CPUs and memory."
	default:
		return finding.NoPeerAccess, fmt.Sprintf("has no peer access on %s between GPUs %s, so its traffic passes through host memory", node.Name, pairList(c.part.NoPeer, node.Machine.Links)),
			"Group GPUs that have peer access; if none has, check the ACS and IOMMU settings and measure the links with gpuci bench."
	}
}

// pairList names pairs, with their peer status if a matrix is given.
func pairList(pairs [][2]int, peers *links.Matrix) string {
	names := make([]string, len(pairs))
	for i, pair := range pairs {
		names[i] = fmt.Sprintf("%d and %d", pair[0], pair[1])
		if peers != nil {
			names[i] += " (" + string(peers.Peer(pair[0], pair[1])) + ")"
		}
	}
	return phrase.List(names)
}
