package launch

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/topology/env"
)

const loopback = "127.0.0.1"

type variables map[string]any

// portCount returns how many ports the job needs.
func (j Job) portCount() int {
	if j.Launcher == env.Paddle {
		return j.Workers + j.Servers
	}
	return 1
}

// environments returns each process's whole environment.
func (j Job) environments(ports []int) [][]string {
	shared := slices.Concat(j.defaults(), slices.DeleteFunc(slices.Clone(j.Env), isLauncherSetting))
	all := make([][]string, j.Workers+j.Servers)
	for i := range all {
		own := j.variables(i, ports)
		all[i] = slices.Clone(shared)
		for _, name := range slices.Sorted(maps.Keys(own)) {
			all[i] = append(all[i], fmt.Sprint(name, "=", own[name]))
		}
	}
	return all
}

// defaults are settings that the user's own override.
func (j Job) defaults() []string {
	settings := []string{"PYTHONUNBUFFERED=1", "GLOO_SOCKET_IFNAME=lo"}
	if j.Workers > 1 {
		settings = append(settings, "OMP_NUM_THREADS=1") // Otherwise each process starts a thread for every core.
	}
	return settings
}

func (j Job) variables(i int, ports []int) variables {
	switch {
	case j.Launcher != env.Paddle:
		return variables{
			"RANK": i, "WORLD_SIZE": j.Workers, "LOCAL_RANK": i, "LOCAL_WORLD_SIZE": j.Workers,
			"GROUP_RANK": 0, "GROUP_WORLD_SIZE": 1, "ROLE_RANK": i, "ROLE_WORLD_SIZE": j.Workers, "ROLE_NAME": "default",
			"MASTER_ADDR": loopback, "MASTER_PORT": ports[0],
			"TORCHELASTIC_RUN_ID": "gpuci-" + strconv.Itoa(ports[0]), "TORCHELASTIC_RESTART_COUNT": 0, "TORCHELASTIC_MAX_RESTARTS": 0,
		}
	case j.Servers == 0:
		return variables{
			"PADDLE_TRAINER_ID": i, "PADDLE_TRAINERS_NUM": j.Workers, "PADDLE_RANK_IN_NODE": i, "FLAGS_selected_gpus": i,
			"PADDLE_TRAINER_ENDPOINTS": endpoints(ports), "PADDLE_CURRENT_ENDPOINT": endpoints(ports[i : i+1]),
		}
	}
	own := variables{
		"TRAINING_ROLE": "PSERVER", "POD_IP": loopback, "PADDLE_PORT": ports[i], "PADDLE_TRAINERS_NUM": j.Workers,
		"PADDLE_TRAINER_ENDPOINTS": endpoints(ports[:j.Workers]), "PADDLE_PSERVERS_IP_PORT_LIST": endpoints(ports[j.Workers:]),
	}
	if i < j.Workers {
		own["TRAINING_ROLE"], own["PADDLE_TRAINER_ID"] = "TRAINER", i
	}
	return own
}

// isLauncherSetting reports whether a variable comes from an enclosing torchrun or Paddle, and so
// would contradict this launch. Slurm's and MPI's variables can stay, because torchrun's take precedence.
func isLauncherSetting(setting string) bool {
	name, _, _ := strings.Cut(setting, "=")
	for _, prefix := range []string{"SLURM", "OMPI_", "PMI_", "MPI_", "HOST", "CUDA_", "NCCL_", "GLOO_"} {
		if strings.HasPrefix(name, prefix) {
			return false
		}
	}
	return env.Matters(name) || strings.HasPrefix(name, "TORCHELASTIC_") || name == "PADDLE_MASTER"
}

func endpoints(ports []int) string {
	list := make([]string, len(ports))
	for i, port := range ports {
		list[i] = loopback + ":" + strconv.Itoa(port)
	}
	return strings.Join(list, ",")
}
