package env

import (
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// interactiveStep is the ID of the step that runs salloc's shell.
const interactiveStep = "4294967290"

func (r *reader) slurm() {
	world := r.first("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS")
	r.require("SLURM_PROCID", "the task's index, by starting the process with srun")
	r.ranks("SLURM_PROCID", world)
	r.nodes("SLURM_NODEID", r.slurmNodesVariable())
	perNode := r.first("SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
	r.localRanks("SLURM_LOCALID", perNode, r.tasksOnNode(perNode, world))
	r.Host = r.hostName()
	r.master("MASTER_ADDR", "MASTER_PORT")
	r.checkSlurmCounts(world)
	r.batchScript = !r.inSlurmStep()
	switch {
	case r.inSlurmStep():
		r.require(world, "the number of tasks")
	case r.options.Prologue:
		return // The script has yet to call srun, perhaps with other counts.
	case r.WorkerNum > 1:
		r.warn(finding.NoSlurmStep, "SLURM_STEP_NODELIST", "Start the program with srun.",
			"this is the batch script or salloc's shell, and not a task of srun: one process will wait for the other %d", r.WorkerNum-1)
	case !r.has(world):
		r.WorkerNum = 1
		r.warn(finding.SingleProcess, world, "Ask for --ntasks or --ntasks-per-node, and start the program with srun.",
			"%s is not set, so this process takes itself for the whole job", world)
		return
	}
	r.checkWorldSize()
}

func (r *reader) inSlurmStep() bool {
	return r.has("SLURM_STEP_NODELIST") && r.vars[r.first("SLURM_STEP_ID", "SLURM_STEPID")] != interactiveStep
}

// stepLeavesOutNodes reports whether srun started this step on only some of the allocation's nodes.
func (r *reader) stepLeavesOutNodes() bool {
	if !r.inSlurmStep() || r.Launcher == OpenMPI || r.Launcher == MPICH { // mpirun counts the whole job itself.
		return false
	}
	if all := r.vars["SLURM_JOB_NODELIST"]; all != "" {
		return all != r.vars["SLURM_STEP_NODELIST"]
	}
	nodes := r.parseNumber("SLURM_STEP_NUM_NODES")
	return nodes > 0 && r.parseNumber("SLURM_JOB_NUM_NODES") > nodes
}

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
	} else if r.inSlurmStep() && Number(nodes) != r.NodeNum {
		r.warn(finding.CountMismatch, r.slurmNodesVariable(), "Leave it as Slurm sets it.",
			"%s is %d, but %s lists %s", r.slurmNodesVariable(), r.NodeNum, name, phrase.Plural(nodes, "node"))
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

// checkSlurmCounts compares the counts that Slurm sets. They differ when a script
// sets one by hand, or a step inherits one from its allocation.
func (r *reader) checkSlurmCounts(world string) {
	const remedy = "Make --ntasks equal --nodes times --ntasks-per-node, and do not set these variables by hand."
	if !r.WorkerNum.Known() {
		return
	}
	if step := r.parseNumber("SLURM_STEP_NUM_TASKS"); r.inSlurmStep() && step.Known() && step != r.WorkerNum {
		r.fail(finding.CountMismatch, "SLURM_STEP_NUM_TASKS", remedy, "srun started %s (SLURM_STEP_NUM_TASKS), but %s is %d", phrase.Plural(int(step), "task"), world, r.WorkerNum)
	}
	if old := r.parseNumber("SLURM_NPROCS"); old.Known() && old != r.WorkerNum {
		r.warn(finding.CountMismatch, "SLURM_NPROCS", remedy, "SLURM_NPROCS is %d, but its newer name %s is %d", old, world, r.WorkerNum)
	}
	if r.inSlurmStep() && r.NodeNum > r.WorkerNum {
		r.warn(finding.CountMismatch, world, remedy, "%s is %d, which leaves some of the %d nodes with no task", world, r.WorkerNum, r.NodeNum)
	}
	// Beside --ntasks, --ntasks-per-node is only a limit, so the last node may have fewer.
	most, nodes := r.parseNumber("SLURM_NTASKS_PER_NODE"), r.NodeNum
	if most > 0 && nodes > 0 && r.WorkerNum != nodes && (r.WorkerNum > most*nodes || r.WorkerNum <= most*(nodes-1)) {
		r.warn(finding.CountMismatch, "SLURM_NTASKS_PER_NODE", remedy,
			"SLURM_NTASKS_PER_NODE is %d on %s, but %s is %d", most, phrase.Plural(int(nodes), "node"), world, r.WorkerNum)
	}
}

// rankNumbersSlurmNodes reports whether RANK is the index of a node's only task
// in a larger world, as scripts export it for a launcher.
func (r *reader) rankNumbersSlurmNodes() bool {
	tasks := r.parseNumber("SLURM_NTASKS")
	return r.inSlurmStep() && !r.isRank() && !r.underRay() && tasks > 0 && tasks == r.parseNumber(r.slurmNodesVariable()) &&
		r.parseNumber("WORLD_SIZE") > tasks && r.parseNumber("RANK") < tasks
}

func (r *reader) slurmNodesVariable() string {
	return r.first("SLURM_STEP_NUM_NODES", "SLURM_NNODES", "SLURM_JOB_NUM_NODES")
}

// bindsGPUs reports whether Slurm shows each task only its own GPUs.
func (r *reader) bindsGPUs() bool {
	binding := r.vars["SLURM_GPU_BIND"] + r.vars["SLURM_TRES_BIND"]
	return !strings.HasSuffix(binding, "none") &&
		(binding != "" || r.has("SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU") || strings.Contains(r.vars["SLURM_TRES_PER_TASK"], "gpu"))
}

// slurmGPUs returns the most GPUs that Slurm can have given this node, and the
// variable that says so. A request may name a type, as in a100:4.
func (r *reader) slurmGPUs() (string, Number) {
	name := r.first("SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_NODE", "SLURM_GPUS")
	total := Number(0)
	for request := range strings.SplitSeq(r.vars[name], ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(request[strings.LastIndex(request, ":")+1:]), 10, 20)
		if err != nil {
			return name, Unknown
		}
		total += Number(n)
	}
	return name, total
}

// checkSlurmGPUs finds a mask that a script wrote over Slurm's.
func (r *reader) checkSlurmGPUs() {
	if name, given := r.slurmGPUs(); given > 0 && Number(len(r.visible)) > given {
		r.warn(finding.CountMismatch, maskVariable, "Leave "+maskVariable+" as Slurm sets it.",
			"%s lists %d devices, but Slurm gave the node only %d (%s)", maskVariable, len(r.visible), given, name)
	}
}
