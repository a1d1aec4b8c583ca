package env

import (
	"strings"
)

// The variables of Hydra, the launcher of MPICH and Intel MPI.
const (
	hydraLocalRank = "MPI_LOCALRANKID"
	hydraLocalSize = "MPI_LOCALNRANKS"
	hydraHost      = "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"
)

// openMPI leaves the node unknown: OMPI_COMM_WORLD_NODE_RANK is no node index,
// but a process's rank among all that run on its node.
func (r *reader) openMPI() {
	const prefix = "OMPI_COMM_WORLD_"
	r.require(prefix+"RANK", "the process's index, by starting it with mpirun")
	r.require(prefix+"SIZE", "the number of processes, by starting it with mpirun")
	r.ranks(prefix+"RANK", prefix+"SIZE")
	r.localRanks(prefix+"LOCAL_RANK", prefix+"LOCAL_SIZE", r.count(prefix+"LOCAL_SIZE"))
	r.Host = r.hostName()
	r.master("MASTER_ADDR", "MASTER_PORT")
	r.checkWorldSize()
}

// hydra reads a process of MPICH or Intel MPI. With -pmi-port, Hydra sets PMI_ID
// in place of PMI_RANK, and tells the size only over its socket.
func (r *reader) hydra() {
	rank := r.first("PMI_RANK", "PMI_ID", "PMIX_RANK")
	r.require(rank, "the process's index, by starting it with mpiexec")
	r.ranks(rank, "PMI_SIZE")
	r.localRanks(hydraLocalRank, hydraLocalSize, r.count(hydraLocalSize))
	r.Host = r.hostName()
	if own := strings.TrimSpace(r.vars[hydraHost]); isHost(own) && !isLoopback(own) {
		r.Host = own
	}
	r.master("MASTER_ADDR", "MASTER_PORT")
	r.checkWorldSize()
}

// dropInheritedHost drops a host name that Hydra has copied from the shell that ran mpiexec.
// That has happened if all the processes have the same name, although they are on several nodes.
func (j *Job) dropInheritedHost() {
	for _, p := range j.Processes {
		if p.Launcher != MPICH || p.Host != j.Processes[0].Host || !p.LocalSize.Known() || p.LocalSize >= p.WorkerNum {
			return
		}
	}
	if len(j.Processes) > 1 {
		for _, p := range j.Processes {
			p.Host = ""
		}
	}
}
