package env

import (
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// Many jobs start in two steps: a scheduler starts one pod or task on each node,
// and that starts a launcher such as torchrun, which starts the ranks. The first
// step's environment describes a node, not a rank. With two pods of eight GPUs,
// Kubeflow sets RANK=0 and RANK=1 beside WORLD_SIZE=16, and no rank is missing.
// Such a process has the role Agent, after torchrun's name for its per-node process.

// torchrun takes the default of each option from PET_ and the option's name.
const (
	petNodes      = "PET_NNODES"
	petProcesses  = "PET_NPROC_PER_NODE"
	petNode       = "PET_NODE_RANK"
	petAddress    = "PET_MASTER_ADDR"
	petPort       = "PET_MASTER_PORT"
	petEndpoint   = "PET_RDZV_ENDPOINT"
	petBackend    = "PET_RDZV_BACKEND"
	petID         = "PET_RDZV_ID"
	petStandalone = "PET_STANDALONE"
)

// paddle.distributed.launch reads these.
const (
	paddleNodes  = "PADDLE_NNODES"
	paddleMaster = "PADDLE_MASTER"
)

var torchrunOptions = []string{petNodes, petProcesses, petNode, petAddress, petEndpoint}

// describesLauncher reports whether the variables are those of a launcher that has yet to start.
func (r *reader) describesLauncher() bool {
	switch {
	case r.isRank(), r.underRay() && r.hasIndex("RANK"): // A Ray worker inherits the variables of its pod.
		return false
	case r.Launcher == Paddle:
		return r.options.PaddleMode == "" && r.has(paddleNodes) && !r.has(trainerID, trainerEndpoints, serverList, trainingRole)
	case r.Launcher == Slurm:
		return r.options.Launcher == "" && r.has(torchrunOptions...)
	case r.Launcher != Torchrun:
		return false
	case r.has(torchrunOptions...):
		return true
	case !r.hasIndex("RANK"):
		return r.has("NODE_RANK") || r.options.Prologue
	}
	return r.rankNumbersPods()
}

// rankNumbersPods reports whether RANK and WORLD_SIZE count pods and not ranks, as they
// do in older PyTorchJobs and on several clouds.
func (r *reader) rankNumbersPods() bool {
	world, nodes, perNode := r.parseNumber("WORLD_SIZE"), r.parseNumber("NNODES"), r.parseNumber("NPROC_PER_NODE")
	if r.has("NPROC_PER_NODE") && nodes > 0 {
		// A rank inherits these two from its script. Its world is then their product.
		return !perNode.Known() || world != nodes*perNode
	}
	return r.has("KUBERNETES_SERVICE_HOST") && world > 0 && Number(r.options.World) > world
}

// beforeLaunch reads the settings that the node's launcher will get.
func (r *reader) beforeLaunch() {
	if r.Launcher == Slurm {
		r.Launcher = Torchrun
	}
	r.Role, r.Host = Agent, r.hostName()
	r.names.nodes = r.first(petNodes, paddleNodes, "NNODES")
	if !r.has(r.names.nodes) && r.hasIndex("RANK") && !r.has(torchrunOptions...) {
		r.names.nodes = "WORLD_SIZE"
	}
	r.nodeRange(r.names.nodes)
	r.names.localSize = r.first(petProcesses, "NPROC_PER_NODE")
	r.processesPerNode(r.names.localSize)
	r.names.world = r.names.nodes
	if r.NodeNum.Known() && r.NodeNum == r.maxNodes && r.LocalSize.Known() {
		r.WorkerNum = r.NodeNum * r.LocalSize
	}
	// Any rendezvous but the static one numbers the nodes as they arrive.
	if backend := r.vars[petBackend]; r.Launcher == Torchrun && (backend == "" || backend == "static") {
		r.nodeIndex(petNode, "NODE_RANK", "RANK", "SLURM_NODEID")
	}
	r.launcherAddress()
	r.checkLauncherCounts()
}

// nodeIndex reads the first of the variables that is set.
func (r *reader) nodeIndex(names ...string) {
	r.names.rank = r.first(names...)
	r.Node = r.number(r.names.rank)
	r.inRange(r.names.rank, r.Node, r.names.nodes, r.maxNodes)
}

// nodeRange reads a number of nodes, or an elastic job's MIN:MAX.
func (r *reader) nodeRange(name string) {
	least, most, elastic := strings.Cut(strings.TrimSpace(r.vars[name]), ":")
	if !elastic {
		r.NodeNum = r.count(name)
		r.maxNodes = r.NodeNum
		return
	}
	low, err1 := strconv.ParseUint(least, 10, 31)
	high, err2 := strconv.ParseUint(most, 10, 31)
	if err1 != nil || err2 != nil || low < 1 || high < low {
		r.fail(finding.BadValue, name, "Set it to a number of nodes, or to MIN:MAX.", "%s is %.40q, which is not a range of nodes such as 2:4", name, r.vars[name])
		return
	}
	r.NodeNum, r.maxNodes = Number(low), Number(high)
}

// processesPerNode reads --nproc-per-node: a number, or a kind of device to count.
func (r *reader) processesPerNode(name string) {
	switch strings.TrimSpace(r.vars[name]) {
	case "auto", "gpu", "cpu", "xpu", "npu":
	default:
		r.LocalSize = r.count(name)
	}
}

func (r *reader) launcherAddress() {
	switch {
	case r.Launcher == Paddle && r.has(paddleMaster):
		r.rendezvous(paddleMaster)
	case r.vars[petEndpoint] != "":
		r.rendezvous(petEndpoint)
	default:
		r.master(r.first(petAddress, "MASTER_ADDR"), r.first(petPort, "MASTER_PORT"))
	}
	r.rendezvousID = r.vars[petID]
	if r.NodeNum <= 1 {
		return
	}
	if r.parseNumber(petStandalone) > 0 {
		r.fail(finding.LoopbackAcrossHost, petStandalone, "Unset it.", "%s makes each node meet only itself, but %s is %d", petStandalone, r.names.nodes, r.NodeNum)
	} else if r.has(petNodes) && !r.has(petEndpoint, petAddress, "MASTER_ADDR") {
		r.warn(finding.MissingVariable, petAddress, "Set it or "+petEndpoint+", unless torchrun's command line gives the address.",
			"%s is not set, so by default each of the %d nodes looks for the others on 127.0.0.1", petAddress, r.NodeNum)
	}
}

// checkLauncherCounts compares the launcher's settings with what the scheduler started.
func (r *reader) checkLauncherCounts() {
	// torchrun replaces WORLD_SIZE, and schedulers set it to the number of either nodes or ranks.
	r.declaredWorld = r.count("WORLD_SIZE")
	if world := r.declaredWorld; world.Known() && r.WorkerNum.Known() && world != r.WorkerNum && world != r.NodeNum {
		r.warn(finding.CountMismatch, "WORLD_SIZE", "Unset it, or make the counts agree.", "WORLD_SIZE is %d, but %s and %s give %s of %d processes each",
			world, r.names.nodes, r.names.localSize, phrase.Plural(int(r.NodeNum), "node"), r.LocalSize)
	}
	if !r.inSlurmStep() {
		return
	}
	name := r.slurmNodesVariable()
	switch nodes, tasks := r.parseNumber(name), r.parseNumber("SLURM_NTASKS"); {
	case tasks > 0 && r.NodeNum > max(tasks, nodes) && !r.stepLeavesOutNodes():
		r.fail(finding.CountMismatch, r.names.nodes, "Derive it from SLURM_NNODES.",
			"%s is %d, but srun starts only %s, which will wait for the rest", r.names.nodes, r.NodeNum, phrase.Plural(int(tasks), "task"))
	case nodes > 0 && tasks > nodes && r.LocalSize > 1:
		r.warn(finding.CountMismatch, "SLURM_NTASKS", "Ask for --ntasks-per-node=1.",
			"srun starts %d tasks on %s, and torchrun would start %d processes in each task", tasks, phrase.Plural(int(nodes), "node"), r.LocalSize)
	}
}

// checkWorldSize compares the size of the job, as a script exports it for torch,
// with the number of tasks. A larger world with one task on each node means that
// each task will start its node's ranks.
func (r *reader) checkWorldSize() {
	declared := r.count("WORLD_SIZE")
	world := declared.or(Number(r.options.World))
	switch {
	case !r.WorkerNum.Known():
	case world > r.WorkerNum && r.isOnlyTaskOfNode():
		r.becomeAgent(world)
		r.declaredWorld = declared
	case declared.Known() && declared != r.WorkerNum:
		report := r.fail
		if r.batchScript {
			report = r.warn // The script may yet run srun with other counts.
		}
		report(finding.CountMismatch, "WORLD_SIZE", "Start one task for each rank, or derive WORLD_SIZE from "+r.names.world+".",
			"WORLD_SIZE is %d, but %s is %d", declared, r.names.world, r.WorkerNum)
	}
}

func (r *reader) isOnlyTaskOfNode() bool {
	if r.NodeNum.Known() {
		return r.NodeNum == r.WorkerNum
	}
	return r.LocalSize == 1
}

// becomeAgent turns a task of srun or mpirun into the launcher of its node's share of the world.
func (r *reader) becomeAgent(world Number) {
	tasks := r.WorkerNum
	r.names.nodes, r.names.world, r.names.localSize = r.names.world, "WORLD_SIZE", "WORLD_SIZE"
	r.Role, r.Node, r.NodeNum, r.maxNodes = Agent, r.WorkerIndex, tasks, tasks
	r.WorkerIndex, r.WorkerNum, r.LocalRank, r.LocalSize = Unknown, world, Unknown, world/tasks
	if r.has("WORLD_SIZE") && r.stepLeavesOutNodes() {
		// A script may call srun once for each node. One step then says nothing of the others.
		r.Node, r.NodeNum, r.maxNodes, r.LocalSize = Unknown, Unknown, Unknown, Unknown
	}
	if r.has("NODE_RANK") || r.hasIndex("RANK") {
		r.nodeIndex("NODE_RANK", "RANK")
	}
	if r.NodeNum.Known() && world%tasks != 0 {
		r.LocalSize = Unknown
		r.warn(finding.CountMismatch, "WORLD_SIZE", "Make it the number of nodes times the ranks on each.",
			"a world of %d is no multiple of the %d tasks (%s) that will start its ranks", world, tasks, r.names.nodes)
	}
}

// compareAgents compares the nodes of a job that has yet to start its ranks.
func (j *Job) compareAgents(partial bool) {
	first := j.Processes[0]
	const remedy = "Give every node the same number of nodes and of processes."
	agreed := j.agree(finding.Error, finding.WorldMismatch, first.names.nodes, "the number of nodes ("+first.names.nodes+")", remedy,
		func(p *Process) string { return known(p.NodeNum) })
	severity := finding.Warning // torchrun allows unequal nodes, and replaces WORLD_SIZE.
	if first.names.localSize == "WORLD_SIZE" {
		severity = finding.Error
	}
	if !j.agree(severity, finding.WorldMismatch, "WORLD_SIZE", "WORLD_SIZE", remedy, func(p *Process) string { return known(p.declaredWorld) }) ||
		!j.agree(finding.Warning, finding.WorldMismatch, first.names.localSize, "the processes on a node ("+first.names.localSize+")", remedy,
			func(p *Process) string { return known(p.LocalSize) }) {
		for _, p := range j.Processes {
			p.WorkerNum = Unknown
		}
	}
	j.agree(finding.Error, finding.MasterMismatch, petID, petID, "Choose the ID once, before the nodes start.", func(p *Process) string { return p.rendezvousID })
	for _, c := range groupBy(j.Processes, func(p *Process) string { return known(p.Node) }) {
		if name := c.processes[0].names.rank; len(c.processes) > 1 {
			j.fail(c.processes, finding.DuplicateRank, name, "Give each node its own index, set in its own task or pod.",
				"%d launchers take themselves for node %s%s", len(c.processes), c.key, from(name))
		}
	}
	if agreed && !partial && Number(len(j.Processes)) < first.NodeNum {
		j.fail(nil, finding.MissingRank, first.names.nodes, "Start a launcher on each node; or pass --partial if these dumps are only some of the job's.",
			"only %d of the %d nodes%s have a launcher, so these will wait for ever", len(j.Processes), first.NodeNum, from(first.names.nodes))
	}
}
