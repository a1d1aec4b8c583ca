package placement

import (
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// Advice is a better order of devices for some nodes.
type Advice struct {
	Devices  []int    // by local rank
	Improves []string // the kinds that it connects better
	Nodes    []*Node
}

// Setting returns the variables to export. CUDA numbers GPUs as nvidia-smi does
// only when told to.
func (a *Advice) Setting() string {
	return "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=" + Mask(a.Devices)
}

// advise looks for a better device order on every node. Nodes of one machine whose ranks are grouped
// alike share one search.
func (r *Result) advise() {
	type pattern struct {
		machine *Machine
		shape   string
	}
	busy := r.Layout.Busy()
	byPattern, byText := map[pattern]*Advice{}, map[string]*Advice{}
	var shape []byte
	for _, node := range r.Nodes {
		if !node.canReorder() {
			continue
		}
		labels := make([][]byte, len(busy))
		shape = shape[:0]
		for _, gpu := range node.visible {
			shape = append(shape, byte(gpu))
		}
		for i, kind := range busy {
			labels[i] = groupLabels(kind, node.Ranks)
			shape = append(shape, labels[i]...)
		}
		key := pattern{node.Machine, string(append(shape, byte(len(node.Ranks))))}
		if _, searched := byPattern[key]; !searched {
			byPattern[key] = r.addAdvice(newOrderSearch(node, busy, labels).run(), byText)
		}
		if node.advice = byPattern[key]; node.advice != nil {
			node.advice.Nodes = append(node.advice.Nodes, node)
		}
	}
}

// addAdvice adds new advice to the result, or returns the same advice given before.
func (r *Result) addAdvice(advice *Advice, known map[string]*Advice) *Advice {
	if advice == nil {
		return nil
	}
	text := fmt.Sprint(advice.Devices, advice.Improves)
	if known[text] == nil {
		known[text] = advice
		r.Advice = append(r.Advice, advice)
	}
	return known[text]
}

// canReorder reports whether the node's links are known, and each rank has a GPU of its own.
func (n *Node) canReorder() bool {
	if n.Machine.Links == nil || len(n.Ranks) < 2 || len(n.Ranks) > len(n.visible) || len(n.visible) > maxReordered {
		return false
	}
	for i, gpu := range n.visible {
		if slices.Contains(n.visible[:i], gpu) {
			return false
		}
	}
	return true
}

// groupLabels gives each local rank the lowest local rank of its group.
func groupLabels(kind ranks.Kind, nodeRanks []int) []byte {
	var firsts [maxReordered]int
	labels := make([]byte, len(nodeRanks))
	for local, rank := range nodeRanks {
		firsts[local] = kind.First(rank)
		labels[local] = byte(slices.Index(firsts[:], firsts[local]))
	}
	return labels
}
