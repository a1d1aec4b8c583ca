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
	for _, c := range groupBy(j.Processes, func(p *Process) string {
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
		if name := c.processes[0].names.localRank; len(c.processes) > 1 && !haveOwnGPUs(c.processes) {
			j.fail(c.processes, finding.DuplicateLocalRank, name, remedy, "%d processes have local rank %s%s", len(c.processes), c.key, from(name))
		}
	}
	// Where the nodes have no names, a local rank may still occur at most once for each node of the job.
	for _, c := range groupBy(unplaced, func(p *Process) string { return p.LocalRank.String() + "/" + p.LocalSize.String() }) {
		if p := c.processes[0]; p.LocalSize > 0 && p.WorkerNum >= p.LocalSize && len(c.processes) > int(p.WorkerNum/p.LocalSize) && !haveOwnGPUs(c.processes) {
			j.fail(c.processes, finding.DuplicateLocalRank, p.names.localRank, remedy,
				"%d processes have local rank %d%s, but a world of %d has room for only %s of %d",
				len(c.processes), p.LocalRank, from(p.names.localRank), p.WorkerNum, phrase.Plural(int(p.WorkerNum/p.LocalSize), "node"), p.LocalSize)
		}
	}
}

// checkSharing finds processes with one GPU or one address between them.
func (j *Job) checkSharing() {
	for _, c := range groupBy(j.Processes, (*Process).physicalGPU) {
		if name := c.processes[0].names.device; len(c.processes) > 1 && !c.processes[0].sharesGPUs {
			j.fail(c.processes, finding.SharedGPU, name, "Give each rank a GPU of its own: NCCL refuses two ranks on one.",
				"ranks %s all use GPU %s%s", rankList(c.processes), c.key, from(name))
		}
	}
	for _, c := range groupBy(j.Processes, func(p *Process) string { return p.CurrentEndpoint }) {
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

// haveOwnGPUs reports whether masks give each of the processes a different GPU,
// as Ray's and Slurm's do. Their local ranks then choose nothing.
func haveOwnGPUs(processes []*Process) bool {
	seen := map[string]bool{}
	for _, p := range processes {
		if !p.masked || p.Device == "" || p.deviceIsChosen && seen[p.Machine()+" "+p.Device] && p.Machine() != "" {
			return false
		}
		seen[p.Machine()+" "+p.Device] = true
	}
	return true
}

// downgradeIfRanksHaveOwnGPUs handles a job in which a wrapper script shows each rank one GPU of its own.
// A local rank above 0 is then only a warning, because the program may well use device 0.
func (j *Job) downgradeIfRanksHaveOwnGPUs() {
	ownGPUs := groupBy(j.Processes, (*Process).physicalGPU)
	if len(ownGPUs) < len(j.Processes) || slices.ContainsFunc(j.Processes, func(p *Process) bool { return len(p.visible) != 1 }) {
		return
	}
	for i, f := range j.Findings {
		if f.Code == finding.LocalRankNoDevice && f.Variable == "LOCAL_RANK" {
			j.Findings[i].Severity, j.Findings[i].Remedy = finding.Warning, "Set LOCAL_RANK to 0, or make the program use device 0."
		}
	}
}
