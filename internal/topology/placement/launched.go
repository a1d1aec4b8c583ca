package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/env"
)

// placeAsLaunched takes each rank's node and GPU from its environment. It does
// nothing, and returns false, unless that tells them all.
func (r *Result) placeAsLaunched(environment *env.Job, machines []*Machine) bool {
	processes := workersByRank(environment, r.Layout.World)
	if processes == nil {
		return false
	}
	var names []string
	members := map[string][]*env.Process{}
	for _, p := range processes {
		if members[p.Machine()] == nil {
			names = append(names, p.Machine())
		}
		members[p.Machine()] = append(members[p.Machine()], p)
	}
	nextMachine, reported, checked := machineQueue(machines), false, map[*Machine]bool{}
	for _, name := range names {
		node := &Node{Name: name, Machine: nextMachine(name)}
		slices.SortStableFunc(members[name], func(a, b *env.Process) int { return cmp.Compare(a.LocalRank, b.LocalRank) })
		for _, p := range members[name] {
			if gpu, problem := node.gpuOf(p); problem == "" {
				node.Ranks, node.GPUs = append(node.Ranks, int(p.WorkerIndex)), append(node.GPUs, gpu)
			} else if !reported {
				reported = true
				r.report(finding.Error, finding.LocalRankNoDevice, "Start no more processes on a node than it has GPUs.",
					"rank %d (%s) %s", p.WorkerIndex, p.Source, problem)
			}
		}
		node.visible = node.GPUs
		if node.Machine.Devices != nil && !members[name][0].HasMask() && !checked[node.Machine] {
			checked[node.Machine] = true
			r.checkRanksFitGPUs(node)
		}
		r.Nodes = append(r.Nodes, node)
	}
	return true
}

// machinesToFill returns the job's machines, completed by what its launchers are
// about to start. With no machines at all, each NVLink domain stands for a node.
func (j Job) machinesToFill() []*Machine {
	machines := j.Machines
	if j.Environment != nil && j.Environment.Processes[0].Role == env.Agent {
		if first := j.Environment.Processes[0]; first.LocalSize > 0 && int(first.WorkerNum) == j.Layout.World {
			machines = nil
			for _, m := range j.Machines {
				own := *m
				own.RanksPerNode = cmp.Or(m.RanksPerNode, int(first.LocalSize))
				machines = append(machines, &own)
			}
			if machines == nil {
				machines = []*Machine{{RanksPerNode: int(first.LocalSize)}}
			}
		}
	}
	if len(machines) == 0 && j.NVLinkDomain > 0 {
		return []*Machine{{Name: "NVLink domain", RanksPerNode: min(j.NVLinkDomain, j.Layout.World)}}
	}
	return machines
}

// AsSeenBy corrects machines that were read live from within one rank. A mask with a single GPU belongs
// to that rank, so it is not taken for the node's. The number of ranks on a node comes from the launcher.
// It returns no machines if the rank sees fewer GPUs than its node has ranks.
func AsSeenBy(p *env.Process, machines []*Machine) []*Machine {
	if p.Role != env.Worker || p.WorkerNum < 2 {
		return machines
	}
	for _, m := range machines {
		ownMask := len(m.Devices) == 1
		if ownMask {
			m.Devices = nil
		}
		switch {
		case int(p.LocalSize) > cmp.Or(len(m.Devices), m.GPUs):
			return nil // Package env reports it, unless Slurm hides the other ranks' GPUs.
		case m.RanksPerNode == 0 && m.Count == 0 && (p.LocalSize > 1 || p.LocalSize == 1 && !ownMask):
			m.RanksPerNode = int(p.LocalSize)
		}
	}
	return machines
}

// gpuOf returns a process's GPU, or why it has none. The machine's devices
// stand in for a mask that the process lacks.
func (n *Node) gpuOf(p *env.Process) (gpu int, problem string) {
	gpu, _ = p.GPU()
	if devices := n.Machine.Devices; devices != nil && !p.HasMask() {
		if gpu >= len(devices) {
			return 0, fmt.Sprintf("uses device %d, but CUDA_VISIBLE_DEVICES=%s shows only %s", gpu, Mask(devices), phrase.Plural(len(devices), "device"))
		}
		gpu = devices[gpu]
	}
	if have := n.Machine.GPUs; have > 0 && gpu >= have {
		return 0, fmt.Sprintf("uses GPU %d, but %s has only %s", gpu, n.Name, phrase.Plural(have, "GPU"))
	}
	return gpu, ""
}

// workersByRank returns one process for each rank, or nil if some rank has none,
// has two, or has no known place.
func workersByRank(environment *env.Job, world int) []*env.Process {
	if environment == nil || len(environment.Processes) != world {
		return nil
	}
	byRank := make([]*env.Process, world)
	for _, p := range environment.Processes {
		_, hasGPU := p.GPU()
		rank := int(p.WorkerIndex)
		if !hasGPU || p.Machine() == "" || p.Role != env.Worker || rank < 0 || rank >= world || byRank[rank] != nil {
			return nil
		}
		byRank[rank] = p
	}
	return byRank
}

// machineQueue returns a function that gives a node's machine: the one of that
// name, or else the next in order. The last machine never runs out.
func machineQueue(machines []*Machine) func(name string) *Machine {
	if len(machines) == 0 {
		machines = []*Machine{{}}
	}
	named := map[string]*Machine{}
	for _, m := range machines {
		named[m.Name] = m
		for _, host := range m.Hosts {
			named[host] = m
		}
	}
	used := 0
	return func(name string) *Machine {
		if len(machines) > 1 && used >= max(machines[0].Count, 1) {
			machines, used = machines[1:], 0
		}
		used++
		return cmp.Or(named[name], machines[0])
	}
}
