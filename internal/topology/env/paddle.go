package env

import (
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// The variables of Paddle's role maker.
const (
	trainerEndpoints = "PADDLE_TRAINER_ENDPOINTS"
	trainerID        = "PADDLE_TRAINER_ID"
	trainersNum      = "PADDLE_TRAINERS_NUM"
	currentEndpoint  = "PADDLE_CURRENT_ENDPOINT"
	serverList       = "PADDLE_PSERVERS_IP_PORT_LIST"
	heterList        = "PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST"
	trainingRole     = "TRAINING_ROLE"
	collectiveRole   = "PADDLE_TRAINING_ROLE"
	podIP            = "POD_IP"
	paddlePort       = "PADDLE_PORT"
	selectedGPUs     = "FLAGS_selected_gpus"
)

// fallbackEndpoint is where a collective process with no list places itself.
const fallbackEndpoint = "127.0.0.1:6170"

func (r *reader) paddle(mode PaddleMode) {
	r.names = variableNames{rank: trainerID, world: trainerEndpoints, workers: trainerEndpoints, servers: serverList,
		localRank: r.first("PADDLE_RANK_IN_NODE", "PADDLE_LOCAL_RANK")}
	if r.PaddleMode = mode; mode == "" {
		r.PaddleMode = r.guessPaddleMode()
	}
	if r.PaddleMode == Collective {
		r.collective()
	} else {
		r.parameterServer()
	}
}

// guessPaddleMode infers the mode from the variables. The real one is an argument in the program's code.
func (r *reader) guessPaddleMode() PaddleMode {
	role := r.vars[trainingRole]
	if role == "PSERVER" || role == "HETER_TRAINER" || r.has(serverList) && (r.has(trainingRole) || !r.has(trainerEndpoints)) {
		return ParameterServer
	}
	return Collective
}

func (r *reader) collective() {
	r.WorkerIndex = 0
	if r.has(trainerID) {
		r.WorkerIndex = r.number(trainerID)
	}
	r.WorkerEndpoints = r.endpoints(trainerEndpoints)
	if !r.has(trainerEndpoints) {
		r.WorkerEndpoints, r.CurrentEndpoint = []string{fallbackEndpoint}, fallbackEndpoint
		r.warn(finding.SingleProcess, trainerEndpoints, "List every worker's HOST:PORT in it, or start the job with paddle.distributed.launch.",
			"%s is not set, so Paddle silently runs one process, on %s", trainerEndpoints, fallbackEndpoint)
	}
	r.WorkerNum = Number(len(r.WorkerEndpoints))
	r.inRange(trainerID, r.WorkerIndex, trainerEndpoints, r.WorkerNum)
	r.checkDeclaredWorkers(r.count(trainersNum))
	if r.WorkerNum > 1 && !r.has(trainerID) {
		r.warn(finding.MissingVariable, trainerID, "Set it to the process's place in "+trainerEndpoints+".",
			"%s is not set, so every process takes itself for worker 0", trainerID)
	}
	if r.has(trainerEndpoints) {
		r.checkCurrentEndpoint()
	}
	r.placeWorker()
	r.checkUnusedInCollective()
}

// checkDeclaredWorkers compares the count with the list. The role maker reads
// only one of them, but paddle.distributed's ParallelEnv reads both.
func (r *reader) checkDeclaredWorkers(declared Number) {
	listed := len(r.WorkerEndpoints)
	if !declared.Known() || declared == Number(listed) {
		return
	}
	list := fmt.Sprintf("%s lists %s", trainerEndpoints, phrase.Plural(listed, "endpoint"))
	if !r.has(trainerEndpoints) {
		list = trainerEndpoints + " is not set"
	}
	r.fail(finding.CountMismatch, trainersNum, "List one endpoint for each worker, and set "+trainersNum+" to their number.",
		"%s is %d, but %s; the role maker concludes %s", trainersNum, declared, list, phrase.Plural(int(r.WorkerNum), "worker"))
}

func (r *reader) checkCurrentEndpoint() {
	const remedy = "Set it to the entry of " + trainerEndpoints + " that " + trainerID + " selects."
	if !r.has(currentEndpoint) {
		if r.WorkerNum > 1 {
			r.warn(finding.MissingVariable, currentEndpoint, remedy, "%s is not set, so the worker silently has no endpoint", currentEndpoint)
		}
		return
	}
	current := r.vars[currentEndpoint]
	if isEndpoint(current) {
		r.CurrentEndpoint = current
	}
	switch place := slices.Index(r.WorkerEndpoints, current); {
	case place < 0:
		r.fail(finding.EndpointNotListed, currentEndpoint, remedy, "%s is %s, which is not in %s", currentEndpoint, quoteAddress(current), trainerEndpoints)
	case r.ownEntry() != "" && r.ownEntry() != current:
		r.fail(finding.EndpointMisplaced, currentEndpoint, remedy,
			"%s is entry %d of %s, but %s is %d", currentEndpoint, place, trainerEndpoints, trainerID, r.WorkerIndex)
	}
}

// ownEntry returns the worker's entry in the list, or "" if it has none.
func (r *reader) ownEntry() string {
	if r.WorkerIndex < 0 || int(r.WorkerIndex) >= len(r.WorkerEndpoints) {
		return ""
	}
	return r.WorkerEndpoints[r.WorkerIndex]
}

// placeWorker finds the worker's node. Paddle's nodes are the list's distinct hosts.
func (r *reader) placeWorker() {
	r.LocalRank = r.number(r.names.localRank)
	if !isEndpoint(r.ownEntry()) {
		return
	}
	own, nodes, before, local := hostOf(r.ownEntry()), map[string]int{}, 0, 0
	for i, endpoint := range r.WorkerEndpoints {
		host := hostOf(endpoint)
		if _, seen := nodes[host]; !seen && host != "" {
			nodes[host] = len(nodes)
		}
		if host == own {
			local++
			if i < int(r.WorkerIndex) {
				before++
			}
		}
	}
	r.Node, r.NodeNum, r.LocalSize = Number(nodes[own]), Number(len(nodes)), Number(local)
	r.inRange(r.names.localRank, r.LocalRank, trainerEndpoints+", for this host,", r.LocalSize)
	r.LocalRank = r.LocalRank.or(Number(before))
	if r.Host = sameHost(own); isLoopback(own) && r.hostName() != "" {
		r.Host = r.hostName()
	}
}

func (r *reader) checkUnusedInCollective() {
	if r.has(serverList) {
		r.warn(finding.IgnoredVariable, serverList, "Unset it; or, for a parameter-server job, set "+trainingRole+" and check with --paddle-mode ps.",
			"%s is not read in collective mode, where there are no servers", serverList)
	}
	if role := r.vars[trainingRole]; r.has(trainingRole) && role != "TRAINER" {
		r.warn(finding.IgnoredVariable, trainingRole, "Unset it; or, for a parameter-server job, check with --paddle-mode ps.",
			"%s is %.40q, but it is not read in collective mode, where every process is a worker", trainingRole, role)
	}
	if role := r.vars[collectiveRole]; r.has(collectiveRole) && role != "TRAINER" {
		r.fail(finding.BadValue, collectiveRole, "Unset it.", "%s is %.40q, but collective mode allows only TRAINER", collectiveRole, role)
	}
}
