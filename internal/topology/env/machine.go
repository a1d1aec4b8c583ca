package env

import (
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// checkLocalRanks finds a local rank used twice on a node. Two launchers on one
// machine are two nodes, each with its own local ranks.
func (j *Job) checkLocalRanks() {
	const remedy = "Take the local rank from the launcher, in each process."
	var unplaced []*Process
	for _, c := range classes(j.Processes, func(p *Process) string {
		if p.Role != Worker || p.Launcher == None || !p.LocalRank.Known() {
			return ""
		}
		if p.Machine() == "" {
			unplaced = append(unplaced, p)
			return ""
		}
		if p.Host != "" && p.Node.Known() {
			return p.LocalRank.String() + " on " + p.Host + ", node " + p.Node.String()
		}
		return p.LocalRank.String() + " on " + p.Machine()
	}) {
		if name := c.processes[0].names.localRank; len(c.processes) > 1 {
			j.fail(c.processes, finding.DuplicateLocalRank, name, remedy, "%d processes have local rank %s%s", len(c.processes), c.key, from(name))
		}
	}
	// With no names for the nodes, the world still limits how many there are.
	for _, c := range classes(unplaced, func(p *Process) string { return p.LocalRank.String() + "/" + p.LocalSize.String() }) {
		if p := c.processes[0]; p.LocalSize > 0 && p.WorkerNum >= p.LocalSize && len(c.processes) > int(p.WorkerNum/p.LocalSize) {
			j.fail(c.processes, finding.DuplicateLocalRank, p.names.localRank, remedy,
				"%d processes have local rank %d%s, but a world of %d has room for only %s of %d",
				len(c.processes), p.LocalRank, from(p.names.localRank), p.WorkerNum, phrase.Plural(int(p.WorkerNum/p.LocalSize), "node"), p.LocalSize)
		}
	}
}

// checkSharing finds processes with one GPU or one address between them.
func (j *Job) checkSharing() {
	for _, c := range classes(j.Processes, (*Process).physicalGPU) {
		if name := c.processes[0].names.device; len(c.processes) > 1 {
			j.fail(c.processes, finding.SharedGPU, name, "Give each rank a GPU of its own: NCCL refuses two ranks on one.",
				"ranks %s all use GPU %s%s", rankList(c.processes), c.key, from(name))
		}
	}
	for _, c := range classes(j.Processes, func(p *Process) string { return p.CurrentEndpoint }) {
		if len(c.processes) > 1 && c.processes[0].PaddleMode == Collective {
			j.fail(c.processes, finding.DuplicateAddress, currentEndpoint, "Give each process its own entry of "+trainerEndpoints+".",
				"%d processes have %s as %s: only one can listen there", len(c.processes), c.key, currentEndpoint)
		}
	}
}

// physicalGPU names the process's GPU across the job, or is empty if that cannot be told.
func (p *Process) physicalGPU() string {
	switch {
	case isUUID(p.Device):
		return p.Device
	case p.deviceIsChosen && p.Device != "" && p.Machine() != "":
		return p.Device + " of " + p.Machine()
	}
	return ""
}

func rankList(processes []*Process) string {
	names := make([]string, len(processes))
	for i, p := range processes {
		names[i] = p.WorkerIndex.String()
	}
	return phrase.List(names)
}

const loopbackRemedy = "Use an address that the other hosts can reach."

// checkLoopbackMaster finds a rendezvous address that only its own machine can
// reach, in a job of several machines.
func (j *Job) checkLoopbackMaster() {
	hosts := classes(j.Processes, func(p *Process) string { return p.Host })
	machines := len(classes(j.Processes, (*Process).Machine))
	// Several launchers on one named host are a rehearsal of several nodes.
	rehearsal := len(hosts) == 1 && len(classes(hosts[0].processes, func(p *Process) string { return known(p.Node) })) > 1
	var masters []*Process
	for _, p := range j.Processes {
		if isLoopback(p.masterHost) && (machines > 1 || p.expectsOtherNodes() && !rehearsal) {
			masters = append(masters, p)
		}
	}
	if len(masters) > 0 {
		j.fail(masters, finding.LoopbackAcrossHost, "MASTER_ADDR", loopbackRemedy,
			"MASTER_ADDR is the loopback address %s, but the job spans several hosts: each will look for rank 0 on itself", masters[0].masterHost)
	}
}

func (p *Process) expectsOtherNodes() bool {
	return p.Node > 0 || p.NodeNum > 1 || p.LocalSize.Known() && p.LocalSize < p.WorkerNum
}

// checkLoopbackEndpoints does the same for Paddle's lists.
func (j *Job) checkLoopbackEndpoints() {
	namedHosts := slices.DeleteFunc(classes(j.Processes, func(p *Process) string { return p.Host }), func(c class) bool { return isLoopback(c.key) })
	for _, p := range j.Processes {
		all := slices.Concat(p.WorkerEndpoints, p.ServerEndpoints)
		local := slices.IndexFunc(all, func(e string) bool { return isEndpoint(e) && isLoopback(hostOf(e)) })
		remote := slices.ContainsFunc(all, func(e string) bool { return isEndpoint(e) && !isLoopback(hostOf(e)) })
		if local < 0 || len(all) < 2 || !remote && len(namedHosts) < 2 {
			continue
		}
		name := trainerEndpoints
		if local >= len(p.WorkerEndpoints) {
			name = serverList
		}
		j.fail([]*Process{p}, finding.LoopbackAcrossHost, name, loopbackRemedy,
			"%s has the loopback address %s, but the job spans several hosts: the others cannot reach it", name, all[local])
		return
	}
}
