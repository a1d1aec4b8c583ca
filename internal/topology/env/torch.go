package env

import "github.com/gpuci/gpuci/internal/finding"

// torchrun reads the variables of torch.distributed's env:// method. DeepSpeed,
// Accelerate, Lightning and Ray set the same ones.
func (r *reader) torchrun() {
	// Lightning works out the rank from NODE_RANK and LOCAL_RANK.
	if !r.has("NODE_RANK") || r.has("GROUP_RANK") {
		r.require("RANK", "the process's index in the job")
	}
	r.require("WORLD_SIZE", "the number of processes in the job")
	r.ranks("RANK", "WORLD_SIZE")
	localSize, node, nodes := "LOCAL_WORLD_SIZE", r.first("GROUP_RANK", "NODE_RANK"), "GROUP_WORLD_SIZE"
	if r.underDeepSpeed() {
		localSize, node, nodes = "LOCAL_SIZE", "CROSS_RANK", "CROSS_SIZE"
	}
	if r.vars["LOCAL_RANK"] != "-1" {
		r.localRanks("LOCAL_RANK", localSize, r.count(localSize))
	}
	r.nodes(node, nodes)
	if !r.Node.Known() && r.inSlurmStep() {
		r.Node = r.number("SLURM_NODEID")
	}
	r.Host = r.hostName()
	if r.WorkerNum > 1 {
		r.require("MASTER_ADDR", "an address of rank 0's host")
		r.require("MASTER_PORT", "a free port on rank 0's host")
	}
	r.master("MASTER_ADDR", "MASTER_PORT")
	r.checkRankFollowsSlurm()
}

// underDeepSpeed reports whether DeepSpeed's own launcher, and not torchrun, started the process.
func (r *reader) underDeepSpeed() bool {
	return r.has("CROSS_RANK") && r.has("LOCAL_SIZE") && !r.has("GROUP_RANK")
}

// underRay reports whether the process is one of Ray's workers.
func (r *reader) underRay() bool { return r.has("RAY_JOB_ID", "RAY_RAYLET_PID") }

// checkRankFollowsSlurm finds a RANK that a batch script exported once for all
// its tasks. Under torchrun or Ray the two numberings rightly differ.
func (r *reader) checkRankFollowsSlurm() {
	task := r.vars["SLURM_PROCID"]
	if r.inSlurmStep() && !r.has("GROUP_RANK", "TORCHELASTIC_RUN_ID") && !r.underRay() && r.WorkerIndex.Known() &&
		r.vars["SLURM_NTASKS"] == r.WorkerNum.String() && task != "" && task != r.WorkerIndex.String() {
		r.warn(finding.IgnoredVariable, "SLURM_PROCID", "Export RANK=$SLURM_PROCID inside the task that srun starts, not in the batch script.",
			"SLURM_PROCID is %.40q, but RANK is %d and wins", task, r.WorkerIndex)
	}
}
