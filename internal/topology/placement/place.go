package placement

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// placeInOrder fills node after node with consecutive ranks, as launchers do.
func (r *Result) placeInOrder(machines []*Machine) {
	world, next, started, exact := r.Layout.World, 0, 0, true
	all := sequence(world)
	for i, m := range machines {
		isLast := i == len(machines)-1
		perNode, count := m.shape(world-next, isLast)
		started, exact = started+perNode*count, exact && m.Hosts == nil && m.RanksPerNode > 0 && (m.Count > 0 || !isLast)
		visible := m.visible(perNode)
		gpus := make([]int, min(perNode, world-next))
		for local := range gpus {
			gpus[local] = visible[local%len(visible)]
		}
		first := len(r.Nodes)
		for n := 0; n < count && next < world; n++ {
			size := min(perNode, world-next)
			r.Nodes = append(r.Nodes, &Node{Name: m.nodeName(n, len(r.Nodes), count), Machine: m, Ranks: all[next : next+size], GPUs: gpus[:size], visible: visible})
			next += size
		}
		if len(r.Nodes) > first {
			r.checkRanksFitGPUs(r.Nodes[first])
		}
	}
	const remedy = "Make the number of nodes times the ranks on each equal the world size."
	switch {
	case len(machines) > 0 && next < world:
		r.report(finding.Error, finding.MissingRank, remedy, "the machines start %d of the %d ranks: no process is rank %s, so the others will wait for ever",
			next, world, finding.Numbers(all[next:]))
	case exact && started > world:
		r.report(finding.Error, finding.WorldMismatch, remedy, "the machines start %d processes, but the job is %v", started, r.Layout)
	}
}

// shape returns how many nodes the machine has, and how many of the remaining ranks each starts.
func (m *Machine) shape(remaining int, isLast bool) (perNode, count int) {
	count = max(m.Count, 1)
	slots := cmp.Or(len(m.Devices), m.GPUs)
	switch share := max(1, (remaining+count-1)/count); {
	case m.RanksPerNode > 0:
		perNode = m.RanksPerNode
	case slots == 0:
		perNode = share
	case isLast && m.Count > 0:
		perNode = min(share, slots)
	default:
		perNode = slots
	}
	if isLast && m.Count == 0 {
		count = (remaining + perNode - 1) / perNode
	}
	return perNode, count
}

func (m *Machine) visible(used int) []int {
	if m.Devices != nil {
		return m.Devices
	}
	return sequence(cmp.Or(m.GPUs, used))
}

func (m *Machine) nodeName(ofMachine, ofJob, count int) string {
	switch {
	case ofMachine < len(m.Hosts):
		return m.Hosts[ofMachine]
	case m.Name == "":
		return "node " + strconv.Itoa(ofJob)
	case count == 1:
		return m.Name
	}
	return m.Name + " " + strconv.Itoa(ofMachine)
}

// checkRanksFitGPUs examines the fullest node of a machine.
func (r *Result) checkRanksFitGPUs(node *Node) {
	if devices := node.Machine.Devices; devices != nil && len(node.Ranks) > len(devices) {
		r.report(finding.Error, finding.LocalRankNoDevice, "List a device for each local rank.",
			"%s has local ranks 0-%d, but CUDA_VISIBLE_DEVICES=%s shows only %s",
			node.Name, len(node.Ranks)-1, Mask(devices), phrase.Plural(len(devices), "device"))
	}
	holder := map[int]int{}
	for local, gpu := range node.GPUs {
		if other, taken := holder[gpu]; taken {
			distinct := len(slices.Compact(slices.Sorted(slices.Values(node.visible))))
			r.report(finding.Error, finding.SharedGPU, "Give each rank a GPU of its own: NCCL refuses two ranks on one.",
				"%s starts %d ranks on %s: ranks %d and %d both use GPU %d", node.Name, len(node.Ranks), phrase.Plural(distinct, "GPU"), other, node.Ranks[local], gpu)
			return
		}
		holder[gpu] = node.Ranks[local]
	}
}

func (r *Result) locateRanks() {
	r.locations = slices.Repeat([]location{{node: -1}}, r.Layout.World)
	for n, node := range r.Nodes {
		for local, rank := range node.Ranks {
			r.locations[rank] = location{node: int32(n), gpu: int32(node.GPUs[local])}
		}
	}
}

func sequence(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
