package env

import (
	"encoding/json"
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
)

// Kubeflow's JAXJob and TFJob start one process in each pod, which uses all the
// pod's GPUs. A PyTorchJob's or PaddleJob's pod starts a launcher (agent.go), and
// an MPIJob's ranks are those of its MPI (mpi.go).

const tfConfig = "TF_CONFIG"

func (r *reader) jax() {
	r.require("PROCESS_ID", "the process's index in the job")
	r.require("NUM_PROCESSES", "the number of processes in the job")
	r.ranks("PROCESS_ID", "NUM_PROCESSES")
	r.Host = r.hostName()
	if r.has("COORDINATOR_PORT") {
		r.master("COORDINATOR_ADDRESS", "COORDINATOR_PORT")
	} else {
		r.rendezvous("COORDINATOR_ADDRESS")
	}
}

func (r *reader) tensorFlow() {
	r.names.rank, r.names.world, r.names.workers, r.names.servers = tfConfig, tfConfig, tfConfig, tfConfig
	r.Host = r.hostName()
	var config struct {
		Cluster map[string]json.RawMessage
		Task    struct {
			Type  string
			Index json.Number
		}
	}
	if json.Unmarshal([]byte(r.vars[tfConfig]), &config) != nil {
		r.fail(finding.BadValue, tfConfig, `Write it as {"cluster": {"worker": ["HOST:PORT", ...]}, "task": {"type": "worker", "index": 0}}.`,
			"%s is not JSON with a cluster and a task", tfConfig)
		return
	}
	lists := map[string][]string{}
	for name, text := range config.Cluster {
		var list []string
		if json.Unmarshal(text, &list) != nil {
			return // A sparse cluster lists only the tasks that this one talks to.
		}
		for _, endpoint := range list {
			lists[name] = append(lists[name], withoutUser(endpoint))
		}
	}
	if index, err := config.Task.Index.Int64(); len(lists) > 0 && err == nil {
		r.placeTask(lists, config.Task.Type, Number(int32(index)))
	}
}

// placeTask numbers TensorFlow's workers with the chief first.
func (r *reader) placeTask(lists map[string][]string, kind string, index Number) {
	chiefs := slices.Concat(lists["chief"], lists["master"])
	r.WorkerEndpoints = append(append(r.WorkerEndpoints, chiefs...), lists["worker"]...)
	r.ServerEndpoints = append(r.ServerEndpoints, lists["ps"]...)
	r.WorkerNum, r.ServerNum = Number(len(r.WorkerEndpoints)), len(r.ServerEndpoints)
	if kind == "evaluator" { // It is no part of the cluster.
		r.Role = NoRole
		return
	}
	if index < 0 || int(index) >= len(lists[kind]) {
		r.fail(finding.IndexOutOfRange, tfConfig, "List every task in the cluster, and number each type's tasks from 0.",
			"%s names task %d of type %.40q, but its cluster lists %d of that type", tfConfig, index, kind, len(lists[kind]))
		return
	}
	switch r.CurrentEndpoint = lists[kind][index]; kind {
	case "ps":
		r.Role, r.ServerIndex, r.WorkerIndex = Server, index, index
	case "worker":
		r.WorkerIndex = Number(len(chiefs)) + index
	case "chief", "master":
		r.WorkerIndex = index
	default:
		r.Role = NoRole
	}
}
