package env

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
)

// typedNames are the variables that people type, and so misspell.
var typedNames = []string{
	trainerEndpoints, trainerID, trainersNum, currentEndpoint, serverList, trainingRole, podIP, paddlePort, selectedGPUs,
	"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "MASTER_ADDR", "MASTER_PORT", maskVariable,
	petProcesses, petNodes, petNode, petAddress, petPort,
}

// otherNames are real variables that look like misspellings of typedNames.
var otherNames = []string{
	"PADDLE_TRAINERS", "PADDLE_TRAINER_IPS", "PADDLE_PORTS_NUM", "POD_ID", "POD_IPS", "POD_UID", "GROUP_NAME", "GLOBAL_WORLD_SIZE",
	"FLAGS_selected_xpus", "FLAGS_selected_npus", "FLAGS_selected_mlus", "FLAGS_selected_ipus", "FLAGS_selected_gcus",
	"MUSA_VISIBLE_DEVICES", "MACA_VISIBLE_DEVICES", "SDAA_VISIBLE_DEVICES",
}

// confusedNames are mistakes that cannot be found by distance: too far from the
// right name, or as near to it as other libraries' variables are.
var confusedNames = map[string]string{
	"MASTER_ADDRESS":           "MASTER_ADDR",
	"PADDLE_PSERVER_ENDPOINTS": serverList,
	"PADDLE_PSERVERS":          serverList,
	"PADDLE_ENDPOINTS":         trainerEndpoints,
	"NCCL_SOCKET_IFNAMES":      ncclInterfaces,
	"NCCL_SOCKET_IF_NAME":      ncclInterfaces,
	"NCCL_SOCKET_NAME":         ncclInterfaces,
	"NCCL_IFNAME":              ncclInterfaces,
	"GLOO_SOCKET_IFNAMES":      glooInterfaces,
	"GLOO_SOCKET_IF_NAME":      glooInterfaces,
	"NCCL_IB_DISABLED":         "NCCL_IB_DISABLE",
	"NCCL_P2P_DISABLED":        "NCCL_P2P_DISABLE",
	"CUDA_DEVICES":             maskVariable,
}

// readNames are the other variables whose values this package reads.
var readNames = []string{
	"NODE_RANK", "GROUP_WORLD_SIZE", "LOCAL_SIZE", "CROSS_RANK", "CROSS_SIZE",
	collectiveRole, heterList, "PADDLE_RANK_IN_NODE", "PADDLE_LOCAL_RANK",
	"SLURM_PROCID", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_NNODES", "SLURM_JOB_NUM_NODES",
	"SLURM_TASKS_PER_NODE", "SLURM_STEP_TASKS_PER_NODE", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES", "SLURM_STEP_NODELIST", "SLURMD_NODENAME",
	"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "HOSTNAME", "HOST",
	"PMI_RANK", "PMI_SIZE", hydraLocalRank, hydraLocalSize, "SLURM_GPUS_ON_NODE", petEndpoint, petBackend, paddleNodes,
}

// Matters reports whether a conclusion can depend on the variable's value.
func Matters(name string) bool {
	return slices.Contains(typedNames, name) || slices.Contains(readNames, name) || slices.Contains(networkNames, name)
}

// checkSpelling names, but never quotes, the variables that are nearly a launcher's.
func (r *reader) checkSpelling() {
	for _, name := range slices.Sorted(maps.Keys(r.vars)) {
		meant := meantName(name)
		// If the right name is set too, the misspelt one matters only when its value differs.
		if value, set := r.vars[meant]; meant != "" && (!set || value != r.vars[name] && name == strings.ToUpper(name)) {
			r.warn(finding.MisspeltVariable, name, "Rename it to "+meant+".", "%s is set, but the framework reads %s", name, meant)
		}
	}
}

func meantName(name string) string {
	if Matters(name) || slices.Contains(otherNames, name) {
		return ""
	}
	upper := strings.ToUpper(name)
	for _, right := range typedNames {
		// Longer names allow more edits. A short one such as RANK allows none, since unrelated variables are as near.
		if withinEdits(upper, strings.ToUpper(right), min(len(right)/8, 2)) {
			return right
		}
	}
	return confusedNames[upper]
}

// withinEdits reports whether so many insertions, deletions, replacements or
// swaps of neighbours turn a into b.
func withinEdits(a, b string, edits int) bool {
	if max(len(a)-len(b), len(b)-len(a)) > edits {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case a == "" || b == "":
		return true
	case edits == 0:
		return false
	case len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] && withinEdits(a[2:], b[2:], edits-1):
		return true
	}
	return withinEdits(a[1:], b[1:], edits-1) || withinEdits(a[1:], b, edits-1) || withinEdits(a, b[1:], edits-1)
}
