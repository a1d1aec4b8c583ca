package placement

import (
	"encoding/binary"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// KindReport says how every group of one kind is connected.
type KindReport struct {
	Kind    ranks.Kind
	Classes []*Class // ordered by their first group
}

// Class is the groups of a kind that are connected alike.
type Class struct {
	Connection
	Groups []int // each group's first rank
}

// Connection sums up a group over the nodes that it has ranks on.
type Connection struct {
	Nodes int
	// Domains is the number of NVLink domains that those nodes are in, or 0 if the job has none.
	Domains int
	// Link is the slowest link needed within a node. It is empty if no node has
	// two of the group's ranks.
	Link links.Link
	// Islands is the most NVLink islands on one node, or 0 where there is no NVLink.
	Islands     int
	NUMAPairs   int // pairs within a node, but on different NUMA nodes
	NoPeerPairs int // pairs within a node, but with no peer access
}

// part is the GPUs that one group has on one node, and how they are connected. It is worked out once for
// each Machine and set of GPUs.
type part struct {
	links.Connection
	machine   *Machine
	gpus      []int // distinct and ascending
	hasNVLink bool  // of the machine
	fitsNUMA  bool  // one NUMA node has as many GPUs
	faults    []fault
}

// connector splits groups into parts, in time linear in their size.
type connector struct {
	*Result
	parts   map[*Machine]map[string]*part
	onNode  [][]int // scratch: the GPUs of the group at hand on each node
	touched []int   // scratch: the nodes of the group at hand
	key     []byte  // scratch
}

func (r *Result) connectGroups() {
	c := connector{Result: r, parts: map[*Machine]map[string]*part{}, onNode: make([][]int, len(r.Nodes))}
	busy := r.Layout.Busy()
	for _, kind := range r.Layout.Kinds {
		if kind.Size() > 1 {
			c.connectKind(kind, slices.ContainsFunc(busy, func(k ranks.Kind) bool { return k.Name == kind.Name }))
		}
	}
}

func (c *connector) connectKind(kind ranks.Kind, judged bool) {
	report, classes, faultTally := KindReport{Kind: kind}, map[Connection]*Class{}, newFaultTally(kind)
	for group := range kind.Groups() {
		c.split(group)
		connection := Connection{Nodes: len(c.touched)}
		for _, n := range c.touched {
			if p := c.part(c.Nodes[n].Machine, c.onNode[n]); p != nil {
				connection.add(p)
				faultTally.notePart(group[0], c.Nodes[n], p)
			}
		}
		domains := c.countDomains(c.touched)
		if domains > 1 {
			faultTally.noteAcrossNodes(group[0], c.Nodes, c.touched)
		}
		if c.NVLinkDomain > 0 {
			connection.Domains = domains
		}
		if classes[connection] == nil {
			classes[connection] = &Class{Connection: connection}
			report.Classes = append(report.Classes, classes[connection])
		}
		classes[connection].Groups = append(classes[connection].Groups, group[0])
	}
	c.Kinds = append(c.Kinds, report)
	if judged {
		faultTally.report(c.Result)
	}
}

func (c *connector) split(group []int) {
	for _, n := range c.touched {
		c.onNode[n] = c.onNode[n][:0]
	}
	c.touched = c.touched[:0]
	for _, rank := range group {
		if s := c.locations[rank]; s.node >= 0 {
			if len(c.onNode[s.node]) == 0 {
				c.touched = append(c.touched, int(s.node))
			}
			c.onNode[s.node] = append(c.onNode[s.node], int(s.gpu))
		}
	}
}

// unknownPart stands for every part on a machine whose links are not known.
var unknownPart = &part{Connection: links.Connection{Weakest: links.Unknown}}

// part returns nil for a single GPU, which has no connection.
func (c *connector) part(m *Machine, gpus []int) *part {
	slices.Sort(gpus)
	if gpus = slices.Compact(gpus); len(gpus) < 2 {
		return nil
	}
	if m.Links == nil {
		return unknownPart
	}
	c.key = c.key[:0]
	for _, gpu := range gpus {
		c.key = binary.AppendUvarint(c.key, uint64(gpu))
	}
	if p := c.parts[m][string(c.key)]; p != nil {
		return p
	}
	if c.parts[m] == nil {
		c.parts[m] = map[string]*part{}
	}
	p := &part{Connection: m.Links.Connection(gpus), machine: m, gpus: slices.Clone(gpus), hasNVLink: m.Links.HasNVLink()}
	p.fitsNUMA = len(gpus) <= largestNUMANode(m.Links)
	p.faults = p.findFaults()
	c.parts[m][string(c.key)] = p
	return p
}

func (c *Connection) add(p *part) {
	if c.Link == "" || p.Weakest.Score() < c.Link.Score() {
		c.Link = p.Weakest
	}
	if p.hasNVLink {
		c.Islands = max(c.Islands, p.Islands)
	}
	c.NUMAPairs += len(p.AcrossNUMA)
	c.NoPeerPairs += len(p.NoPeer)
}
