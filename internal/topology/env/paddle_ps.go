package env

import (
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
)

func (r *reader) parameterServer() {
	r.names.world = trainersNum
	if !r.has(serverList) {
		r.WorkerIndex, r.WorkerNum, r.Node, r.NodeNum = 0, 1, 0, 1
		r.warn(finding.SingleProcess, serverList, "List every server's HOST:PORT in it.",
			"%s is not set, so Paddle silently runs as worker 0 of 1 with no servers, whatever the other variables say", serverList)
		return
	}
	r.ServerEndpoints, r.WorkerEndpoints = r.endpoints(serverList), r.endpoints(trainerEndpoints)
	r.ServerNum = len(r.ServerEndpoints)
	r.require(trainersNum, "the number of workers")
	if r.WorkerNum = r.count(trainersNum); r.has(trainerEndpoints) {
		r.checkDeclaredWorkers(r.WorkerNum)
	}
	r.checkListsApart()
	switch role := r.vars[trainingRole]; role {
	case "TRAINER":
		r.trainer()
	case "PSERVER":
		r.Role, r.ServerIndex = Server, r.findSelf(serverList, r.ServerEndpoints)
		r.WorkerIndex, r.names.rank = r.ServerIndex, paddlePort
	case "HETER_TRAINER":
		r.heterTrainer()
	default:
		if r.Role = NoRole; r.require(trainingRole, "TRAINER, PSERVER or HETER_TRAINER") {
			r.fail(finding.BadValue, trainingRole, "Set it to one of those, in capitals.", "%s is %.40q, not TRAINER, PSERVER or HETER_TRAINER", trainingRole, role)
		}
	}
	if r.has(collectiveRole) && r.vars[collectiveRole] != r.vars[trainingRole] {
		r.warn(finding.IgnoredVariable, collectiveRole, "Set "+trainingRole+" instead.", "%s is not read in parameter-server mode", collectiveRole)
	}
}

func (r *reader) checkListsApart() {
	servers := map[string]bool{}
	for _, endpoint := range r.ServerEndpoints {
		servers[endpoint] = isEndpoint(endpoint)
	}
	if i := slices.IndexFunc(r.WorkerEndpoints, func(endpoint string) bool { return servers[endpoint] }); i >= 0 {
		r.fail(finding.DuplicateAddress, trainerEndpoints, "Give workers and servers different ports.",
			"%s is in both %s and %s: only one process can listen there", r.WorkerEndpoints[i], trainerEndpoints, serverList)
	}
}

func (r *reader) trainer() {
	r.require(trainerID, "the worker's index")
	r.WorkerIndex = r.number(trainerID)
	if r.inRange(trainerID, r.WorkerIndex, trainersNum, r.WorkerNum) && r.has(trainerEndpoints) {
		r.inRange(trainerID, r.WorkerIndex, trainerEndpoints, Number(len(r.WorkerEndpoints)))
	}
	r.CurrentEndpoint = r.ownEntry()
	r.placeWorker()
	if name := podIP; !r.has(podIP) || !r.has(paddlePort) {
		if r.has(podIP) {
			name = paddlePort
		}
		r.warn(finding.MissingVariable, name, "Set "+podIP+" and "+paddlePort+" to the worker's own host and port.",
			"%s is not set: Paddle's releases with heterogeneous training stages require it of a trainer too", name)
	}
	if current := r.vars[currentEndpoint]; r.has(currentEndpoint) && r.has(trainerEndpoints) && current != r.ownEntry() {
		r.warn(finding.IgnoredVariable, currentEndpoint, "Unset it, or set it to this worker's entry of "+trainerEndpoints+".",
			"%s is %s, which is not this worker's entry; parameter-server mode does not read it", currentEndpoint, quoteAddress(current))
	}
}

func (r *reader) heterTrainer() {
	r.Role, r.names.rank = HeterWorker, paddlePort
	if !r.require(heterList, "the HOST:PORT of every heterogeneous trainer") {
		return
	}
	// Paddle numbers them after the ordinary workers.
	if place := r.findSelf(heterList, r.endpoints(heterList)); place.Known() && r.WorkerNum.Known() {
		r.WorkerIndex = r.WorkerNum + place
	}
}

// findSelf returns the place of POD_IP:PADDLE_PORT in a list, compared as text.
func (r *reader) findSelf(listName string, list []string) Number {
	hasIP, hasPort := r.require(podIP, "this process's host as "+listName+" spells it"), r.require(paddlePort, "this process's port")
	if !hasIP || !hasPort || !r.port(paddlePort).Known() {
		return Unknown
	}
	endpoint := r.vars[podIP] + ":" + r.vars[paddlePort]
	if isEndpoint(endpoint) {
		r.CurrentEndpoint, r.Host = endpoint, sameHost(r.vars[podIP])
	}
	if isLoopback(r.vars[podIP]) && r.hostName() != "" {
		r.Host = r.hostName()
	}
	place := slices.Index(list, endpoint)
	if place < 0 {
		r.fail(finding.EndpointNotListed, podIP, "Spell the host and port exactly as the list does.",
			"%s:%s is %s, which is not in %s", podIP, paddlePort, quoteAddress(endpoint), listName)
		return Unknown
	}
	return Number(place)
}
