package env

import (
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
)

const loopbackRemedy = "Use an address that the other hosts can reach."

// spansHosts reports whether the dumps show, or expect, more than one machine.
func (j *Job) spansHosts() bool {
	if len(groupBy(j.Processes, (*Process).Machine)) > 1 {
		return true
	}
	if hosts := groupBy(j.Processes, func(p *Process) string { return p.Host }); len(hosts) == 1 {
		// One named host may hold the whole job, or several launchers that imitate several nodes.
		all := hosts[0].processes
		expected := all[0].WorkerNum
		if all[0].Role == Agent {
			expected = all[0].NodeNum
		}
		if Number(len(all)) == expected || len(groupBy(all, func(p *Process) string { return known(p.Node) })) > 1 {
			return false
		}
	}
	return slices.ContainsFunc(j.Processes, (*Process).expectsOtherNodes)
}

func (p *Process) expectsOtherNodes() bool {
	// A Ray actor with one GPU often calls itself the only rank of its node.
	alone := p.Launcher == Torchrun && p.LocalSize == 1 && len(p.visible) == 1
	return p.Node > 0 || p.NodeNum > 1 || p.LocalSize.Known() && p.LocalSize < p.WorkerNum && !alone
}

// onFirstNode returns a function that reports whether a process runs beside rank 0.
func (j *Job) onFirstNode() func(*Process) bool {
	home := ""
	if i := slices.IndexFunc(j.Processes, func(p *Process) bool { return p.FirstWorker }); i >= 0 {
		home = j.Processes[i].Machine()
	}
	return func(p *Process) bool {
		switch {
		case home != "" && p.Machine() != "":
			return p.Machine() == home
		case p.Node.Known():
			return p.Node == 0
		}
		return p.FirstWorker || p.WorkerIndex >= 0 && p.WorkerIndex < p.LocalSize
	}
}

// checkLoopback finds addresses and interfaces that only their own machine can reach.
func (j *Job) checkLoopback() {
	j.checkLoopbackEndpoints()
	if !j.spansHosts() {
		return
	}
	j.checkLoopbackMaster()
	const remedy = "Name an interface that reaches the other hosts, or unset it."
	if all := j.where(func(p *Process) bool { return parseInterfaceFilter(p.network[ncclInterfaces]).allowsOnlyLoopback() }); len(all) > 0 {
		j.report(j.severityAcrossHosts(), all, finding.LoopbackAcrossHost, ncclInterfaces, remedy,
			"%s allows only the loopback interface, but the job spans several hosts: NCCL cannot reach the others", ncclInterfaces)
	}
	if all := j.where(func(p *Process) bool { return slices.Contains(p.glooNames(), "lo") }); len(all) > 0 {
		j.report(finding.Warning, all, finding.LoopbackAcrossHost, glooInterfaces, remedy,
			"%s names the loopback interface, but the job spans several hosts: a Gloo group cannot reach the others", glooInterfaces)
	}
}

// severityAcrossHosts is only a warning in a batch script, which may still give each node a job of its own.
func (j *Job) severityAcrossHosts() finding.Severity {
	if j.Processes[0].batchScript {
		return finding.Warning
	}
	return finding.Error
}

// checkLoopbackMaster reports a loopback address for rank 0 in a job of several hosts. That address is
// right on rank 0's own node, and older PyTorchJobs set it there. If all the dumps are from that node, the
// finding is only a warning: the other nodes probably have the same address, but that is not certain.
func (j *Job) checkLoopbackMaster() {
	isFirst := j.onFirstNode()
	severity := finding.Error
	all := j.where(func(p *Process) bool { return isLoopback(p.masterHost) && !isFirst(p) })
	if len(j.where(isFirst)) == len(j.Processes) {
		severity, all = finding.Warning, j.where(func(p *Process) bool { return isLoopback(p.masterHost) })
	}
	if len(all) > 0 {
		j.report(severity, all, finding.LoopbackAcrossHost, all[0].names.master, loopbackRemedy,
			"%s is the loopback address %s, but the job spans several hosts: each will look for rank 0 on itself", all[0].names.master, all[0].masterHost)
	}
}

// checkLoopbackEndpoints examines the lists of Paddle and TensorFlow.
func (j *Job) checkLoopbackEndpoints() {
	namedHosts := slices.DeleteFunc(groupBy(j.Processes, func(p *Process) string { return p.Host }), func(c bucket) bool { return isLoopback(c.key) })
	for _, p := range j.Processes {
		all := slices.Concat(p.WorkerEndpoints, p.ServerEndpoints)
		local := slices.IndexFunc(all, func(e string) bool { return isEndpoint(e) && isLoopback(hostOf(e)) })
		remote := slices.ContainsFunc(all, func(e string) bool { return isEndpoint(e) && !isLoopback(hostOf(e)) })
		if local < 0 || len(all) < 2 || !remote && len(namedHosts) < 2 {
			continue
		}
		name := p.names.workers
		if local >= len(p.WorkerEndpoints) {
			name = p.names.servers
		}
		j.fail([]*Process{p}, finding.LoopbackAcrossHost, name, loopbackRemedy,
			"%s has the loopback address %s, but the job spans several hosts: the others cannot reach it", name, all[local])
		return
	}
}
