package env

import (
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
)

// conclude reads the environment as its launcher means it.
func (r *reader) conclude() {
	r.checkSpelling()
	r.Launcher = r.detect()
	switch {
	case r.describesLauncher():
		r.beforeLaunch()
	case r.Launcher == Paddle:
		r.paddle(r.options.PaddleMode)
	case r.Launcher == Torchrun:
		r.torchrun()
	case r.Launcher == Slurm:
		r.slurm()
	case r.Launcher == OpenMPI:
		r.openMPI()
	case r.Launcher == MPICH:
		r.hydra()
	case r.Launcher == JAX:
		r.jax()
	case r.Launcher == TensorFlow:
		r.tensorFlow()
	default:
		r.noLauncher()
	}
	r.FirstWorker = r.Role == Worker && r.WorkerIndex == 0
	r.checkDevices()
	r.checkNetwork()
}

// detect picks the innermost launcher: Paddle's and torchrun run under mpirun
// or srun, and mpirun within a Slurm allocation.
func (r *reader) detect() Launcher {
	switch {
	case r.options.Launcher != "":
		return r.options.Launcher
	case r.options.PaddleMode != "", r.has(trainerEndpoints, serverList):
		return Paddle
	case r.options.Prologue && r.hasOnlyDefaultRanks():
		return None
	case r.hasIndex("RANK") && !r.rankNumbersSlurmNodes():
		return Torchrun
	case r.has(trainerID):
		return Paddle
	case r.has("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"):
		return OpenMPI
	case r.has(hydraLocalRank), r.has("PMI_RANK") && !r.has("SLURM_PROCID"): // srun --mpi=pmi2 sets PMI_RANK too.
		return MPICH
	case r.has("SLURM_PROCID"):
		return Slurm
	}
	return r.detectFromHints()
}

// detectFromHints is for an environment in which no launcher has numbered the process.
func (r *reader) detectFromHints() Launcher {
	switch {
	case r.has(trainersNum, currentEndpoint, trainingRole, paddleNodes):
		return Paddle
	case r.has("WORLD_SIZE", "LOCAL_WORLD_SIZE", "NODE_RANK"), r.isRank(), r.has(torchrunOptions...):
		return Torchrun
	case r.has("COORDINATOR_ADDRESS") && r.has("PROCESS_ID", "NUM_PROCESSES"):
		return JAX
	case strings.Trim(r.vars[tfConfig], "{} ") != "":
		return TensorFlow
	}
	return None
}

// hasOnlyDefaultRanks reports whether RANK=0 or LOCAL_RANK=0 is the only sign of a
// launcher. Images and scripts set these for programs that run as a single process.
func (r *reader) hasOnlyDefaultRanks() bool {
	rank, local := r.vars["RANK"], r.vars["LOCAL_RANK"]
	allZero := rank+local == "0" || rank == "0" && local == "0"
	return allZero && !r.has(torchrunOptions...) &&
		!r.has("WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_RANK", "NODE_RANK", "MASTER_ADDR", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", trainerID)
}

// hasIndex reports whether a variable is set to anything but -1, with which many
// scripts say that the job is not distributed.
func (r *reader) hasIndex(name string) bool { return r.has(name) && r.vars[name] != "-1" }

// isRank reports whether a launcher of torchrun's kind has started this process.
// RANK alone does not show that, because schedulers also use it for the node's index.
func (r *reader) isRank() bool {
	return r.hasIndex("LOCAL_RANK") || r.has("GROUP_RANK", "TORCHELASTIC_RUN_ID")
}

func (r *reader) noLauncher() {
	r.names.rank, r.names.world = "RANK", "WORLD_SIZE"
	r.WorkerIndex, r.WorkerNum, r.LocalRank, r.LocalSize, r.Node, r.NodeNum = 0, 1, 0, 1, 0, 1
	// The launcher pod of an MPIJob is no rank: it runs mpirun.
	if !r.options.Prologue && r.vars["K_MPI_JOB_ROLE"] == "" {
		r.warn(finding.SingleProcess, "RANK", "Start it with torchrun, paddle.distributed.launch, srun or mpirun.",
			"no launcher's variables are set, so this process takes itself for the whole job")
	}
}
