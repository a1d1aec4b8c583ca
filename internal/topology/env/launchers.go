package env

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
)

func (r *reader) torchrun() {
	r.require("RANK", "the process's index in the job")
	r.require("WORLD_SIZE", "the number of processes in the job")
	r.ranks("RANK", "WORLD_SIZE")
	if r.vars["LOCAL_RANK"] != "-1" { // Many scripts' way to say that there is none.
		r.localRanks("LOCAL_RANK", "LOCAL_WORLD_SIZE", r.count("LOCAL_WORLD_SIZE"))
	}
	r.nodes(r.first("GROUP_RANK", "NODE_RANK"), "GROUP_WORLD_SIZE")
	if !r.Node.Known() && r.inSlurmStep() {
		r.Node = r.number("SLURM_NODEID")
	}
	r.Host = r.hostName()
	if r.WorkerNum > 1 {
		r.require("MASTER_ADDR", "an address of rank 0's host")
		r.require("MASTER_PORT", "a free port on rank 0's host")
	}
	r.master()
	r.checkRankFollowsSlurm()
}

// checkRankFollowsSlurm finds a RANK that a batch script exported once for all
// its tasks. Under torchrun itself the two numberings rightly differ.
func (r *reader) checkRankFollowsSlurm() {
	task := r.vars["SLURM_PROCID"]
	if r.inSlurmStep() && !r.has("GROUP_RANK", "TORCHELASTIC_RUN_ID") && r.WorkerIndex.Known() &&
		r.vars["SLURM_NTASKS"] == r.WorkerNum.String() && task != "" && task != r.WorkerIndex.String() {
		r.warn(finding.IgnoredVariable, "SLURM_PROCID", "Export RANK=$SLURM_PROCID inside the task that srun starts, not in the batch script.",
			"SLURM_PROCID is %.40q, but RANK is %d and wins", task, r.WorkerIndex)
	}
}

func (r *reader) slurm() {
	world := r.first("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS")
	r.require("SLURM_PROCID", "the task's index, by starting the process with srun")
	r.ranks("SLURM_PROCID", world)
	r.nodes("SLURM_NODEID", r.first("SLURM_STEP_NUM_NODES", "SLURM_NNODES", "SLURM_JOB_NUM_NODES"))
	perNode := r.first("SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
	r.localRanks("SLURM_LOCALID", perNode, r.tasksOnNode(perNode, world))
	r.Host = r.hostName()
	r.master()
	r.checkWorldSize()
	switch {
	case r.inSlurmStep():
		r.require(world, "the number of tasks")
	case r.WorkerNum > 1:
		r.warn(finding.NoSlurmStep, "SLURM_STEP_NODELIST", "Start the program with srun.",
			"SLURM_STEP_NODELIST is not set, so this is the batch script and not a task of srun: one process will wait for the other %d", r.WorkerNum-1)
	case !r.has(world):
		r.WorkerNum = 1
		r.warn(finding.SingleProcess, world, "Ask for --ntasks or --ntasks-per-node, and start the program with srun.",
			"%s is not set, so this process takes itself for the whole job", world)
	}
}

func (r *reader) inSlurmStep() bool { return r.has("SLURM_STEP_NODELIST") }

// tasksOnNode reads a list such as "2(x3),1", and returns this node's entry.
func (r *reader) tasksOnNode(name, world string) Number {
	if !r.has(name) {
		return Unknown
	}
	here, nodes, total := Unknown, 0, 0
	for entry := range strings.SplitSeq(strings.TrimSpace(r.vars[name]), ",") {
		tasks, repeats, ok := parseRepeat(entry)
		if !ok {
			r.fail(finding.BadValue, name, "Leave it as Slurm sets it.", "%s has the entry %.40q, which is not like 2 or 2(x3)", name, entry)
			return Unknown
		}
		if Number(nodes) <= r.Node && r.Node < Number(nodes+repeats) {
			here = Number(tasks)
		}
		nodes, total = nodes+repeats, total+tasks*repeats
	}
	if r.inSlurmStep() && r.WorkerNum.Known() && Number(total) != r.WorkerNum {
		r.fail(finding.CountMismatch, name, "Make --ntasks equal --nodes times --ntasks-per-node, and do not set these variables by hand.",
			"%s adds up to %d tasks, but %s is %d", name, total, world, r.WorkerNum)
	}
	if !r.NodeNum.Known() {
		r.NodeNum = Number(nodes)
		r.inRange("SLURM_NODEID", r.Node, name, r.NodeNum)
	}
	return here
}

func parseRepeat(entry string) (tasks, repeats int, ok bool) {
	count, times, repeated := strings.Cut(entry, "(x")
	times, closed := strings.CutSuffix(times, ")")
	if !repeated {
		times = "1"
	}
	t, err1 := strconv.ParseUint(count, 10, 20)
	n, err2 := strconv.ParseUint(times, 10, 20)
	return int(t), int(n), err1 == nil && err2 == nil && n > 0 && closed == repeated
}

// openMPI leaves the node unknown: OMPI_COMM_WORLD_NODE_RANK is no node index,
// but a process's rank among all that run on its node.
func (r *reader) openMPI() {
	const prefix = "OMPI_COMM_WORLD_"
	r.require(prefix+"RANK", "the process's index, by starting it with mpirun")
	r.require(prefix+"SIZE", "the number of processes, by starting it with mpirun")
	r.ranks(prefix+"RANK", prefix+"SIZE")
	r.localRanks(prefix+"LOCAL_RANK", prefix+"LOCAL_SIZE", r.count(prefix+"LOCAL_SIZE"))
	r.Host = r.hostName()
	r.master()
	r.checkWorldSize()
}

func (r *reader) ranks(rank, world string) {
	r.names.rank, r.names.world = rank, world
	r.WorkerIndex, r.WorkerNum = r.number(rank), r.count(world)
	r.inRange(rank, r.WorkerIndex, world, r.WorkerNum)
}

func (r *reader) localRanks(rank, sizeName string, size Number) {
	r.names.localRank = rank
	r.LocalRank, r.LocalSize = r.number(rank), size
	if size.Known() {
		r.inRange(rank, r.LocalRank, sizeName, size)
	} else {
		r.inRange(rank, r.LocalRank, r.names.world, r.WorkerNum)
	}
	if r.Launcher != Slurm && r.WorkerNum.Known() && size > r.WorkerNum {
		r.fail(finding.CountMismatch, sizeName, "Set "+r.names.world+" to the number of processes on all nodes, not to the number of nodes.",
			"%s is %d, but %s is only %d", sizeName, size, r.names.world, r.WorkerNum)
	}
}

func (r *reader) nodes(index, count string) {
	r.Node, r.NodeNum = r.number(index), r.count(count)
	r.inRange(index, r.Node, count, r.NodeNum)
}

// hostName prefers Slurm's name, because srun hands every task the HOSTNAME of
// the shell that submitted the job.
func (r *reader) hostName() string {
	if r.inSlurmStep() {
		return strings.TrimSpace(r.vars["SLURMD_NODENAME"])
	}
	return strings.TrimSpace(cmp.Or(r.vars["HOSTNAME"], r.vars["HOST"]))
}

// checkWorldSize compares torch's variable, which job scripts often export by
// hand, with the launcher's own count.
func (r *reader) checkWorldSize() {
	if world := r.count("WORLD_SIZE"); world.Known() && r.WorkerNum.Known() && world != r.WorkerNum {
		report := r.fail
		if r.Launcher == Slurm && !r.inSlurmStep() {
			report = r.warn // The script may yet start one torchrun on each node.
		}
		report(finding.CountMismatch, "WORLD_SIZE", "Start one task for each rank, or derive WORLD_SIZE from "+r.names.world+".",
			"WORLD_SIZE is %d, but %s is %d", world, r.names.world, r.WorkerNum)
	}
}
