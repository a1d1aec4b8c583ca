package env

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// rayDevice is where Ray Train puts the device that it chose for a worker, as cuda:N.
const rayDevice = "ACCELERATE_TORCH_DEVICE"

// checkDevices checks the mask of any process, and that each rank has a GPU.
func (r *reader) checkDevices() {
	r.sharesGPUs = r.parseNumber("NCCL_MULTI_RANK_GPU_ENABLE") == 1
	r.names.device = maskVariable
	if r.masked = r.has(maskVariable); r.masked {
		before := len(r.findings)
		if r.visible = r.readMask(); len(r.visible) == 0 {
			if !r.findings[before:].Fails(false) && r.Role != Server {
				r.warn(finding.NoVisibleDevice, maskVariable, "Unset it to see every GPU, unless this job runs on CPUs.", "%s hides every GPU", maskVariable)
			}
			return
		}
	}
	r.checkMIG()
	r.checkSlurmGPUs()
	switch {
	case r.Role == Agent:
		r.checkAgentsGPUs()
	case r.Launcher == None, r.Launcher == JAX, r.Launcher == TensorFlow, r.PaddleMode == ParameterServer:
		// Such a process does not pick one GPU by its local rank.
	default:
		r.chooseDevice()
	}
}

// checkAgentsGPUs compares the ranks that a node will start with its GPUs.
func (r *reader) checkAgentsGPUs() {
	switch have, source := r.gpusSeen(); {
	case have.Known() && r.LocalSize > have && !r.sharesGPUs:
		r.fail(finding.LocalRankNoDevice, r.names.localSize, "Start no more processes on a node than it has GPUs.",
			"this node will start %d ranks%s, but %s", r.LocalSize, from(r.names.localSize), source)
	case !have.Known() && r.names.localSize == "WORLD_SIZE" && !r.has("WORLD_SIZE"):
		// No variable confirms that the task will start more ranks. Only Options.World suggests it.
		r.warn(finding.WorldMismatch, r.names.nodes, "Start a task for each rank, or export WORLD_SIZE if each task runs a launcher.",
			"%s is %d, but the job has %d ranks: it hangs unless each task starts its node's", r.names.nodes, r.NodeNum, r.WorkerNum)
	}
}

// gpusSeen returns how many GPUs the process can use, and a clause that says so.
func (r *reader) gpusSeen() (Number, string) {
	if r.masked {
		return Number(len(r.visible)), fmt.Sprintf("%s=%s shows only %s", maskVariable, strings.Join(r.visible, ","), phrase.Plural(len(r.visible), "device"))
	}
	if cards := len(r.cards()); cards > 0 {
		return Number(cards), "this machine has only " + phrase.Plural(cards, "GPU")
	}
	return r.gpusOfNode()
}

// gpusOfNode is like gpusSeen, for all the ranks of the node together.
func (r *reader) gpusOfNode() (Number, string) {
	if r.bindsGPUs() {
		return Unknown, ""
	}
	if name, given := r.slurmGPUs(); given > 0 {
		return given, fmt.Sprintf("Slurm gave the node only %s (%s)", phrase.Plural(int(given), "GPU"), name)
	}
	if cards := len(r.cards()); cards > 0 {
		return Number(cards), "this machine has only " + phrase.Plural(cards, "GPU")
	}
	return Unknown, ""
}

// chooseDevice works out the process's GPU: the one at its local rank among
// those that it sees, or for Paddle the one at FLAGS_selected_gpus.
func (r *reader) chooseDevice() {
	name, index := r.deviceIndex()
	if name == selectedGPUs {
		r.names.device = selectedGPUs
	}
	switch {
	case !r.masked:
		if r.deviceIsChosen = r.has(name) && name == selectedGPUs; index >= 0 && (r.deviceIsChosen || name != selectedGPUs) {
			r.Device = index.String()
		}
	case len(r.visible) == 1:
		// Slurm's per-task binding shows each task a different card as device 0.
		r.Device = r.visible[0]
		r.deviceIsChosen = r.Device != "0" || !r.bindsGPUs() && (r.Launcher != Slurm || r.vars["SLURM_GPUS_ON_NODE"] == "1")
	case index >= 0 && index < Number(len(r.visible)):
		r.Device, r.deviceIsChosen = r.visible[index], true
	}
	if !r.sharesGPUs {
		r.checkEnoughGPUs(name, index)
	}
}

// checkEnoughGPUs reports a process with no GPU at its index, or else a node with more ranks than GPUs.
func (r *reader) checkEnoughGPUs(name string, index Number) {
	const fewerRanks = "Start no more processes on a node than it has GPUs."
	seen, seenSource := r.gpusSeen()
	total, totalSource := r.gpusOfNode()
	if (r.has("GROUP_RANK") || r.underDeepSpeed()) && seen > 1 { // These launchers give all their ranks the same mask.
		total, totalSource = seen, seenSource
	}
	beyond := seen.Known() && index >= seen
	crowded := total.Known() && r.LocalSize > total
	switch {
	case r.batchScript:
		if crowded && r.has("SLURM_NTASKS") {
			r.warn(finding.LocalRankNoDevice, r.names.localSize, fewerRanks, "srun would start %d tasks on this node, but %s", r.LocalSize, totalSource)
		}
	case beyond && !r.mayHaveOwnGPUs(seen):
		r.fail(finding.LocalRankNoDevice, name, r.deviceRemedy(), "%s is %d, but %s, numbered from 0", name, index, seenSource)
	case crowded:
		r.fail(finding.LocalRankNoDevice, cmp.Or(r.names.localSize, name), fewerRanks, "this node has %d ranks%s, but %s", r.LocalSize, from(r.names.localSize), totalSource)
	case beyond:
		r.warn(finding.LocalRankNoDevice, name, r.deviceRemedy(), "%s is %d, but %s, so the program fails unless it uses device 0", name, index, seenSource)
	}
}

// mayHaveOwnGPUs reports whether the GPUs that the process sees may have been chosen
// for it alone. Its program is then meant to start from device 0, whatever its local rank.
func (r *reader) mayHaveOwnGPUs(seen Number) bool {
	switch r.Launcher {
	case Paddle:
		return false
	case Torchrun: // A wrapper script may run CUDA_VISIBLE_DEVICES=$LOCAL_RANK.
		return slices.Equal(r.visible, []string{r.LocalRank.String()})
	}
	return r.bindsGPUs() || r.masked && seen == 1
}

// deviceIndex returns the process's device number, and the variable that gives it.
func (r *reader) deviceIndex() (string, Number) {
	if text, isCUDA := strings.CutPrefix(r.vars[rayDevice], "cuda:"); isCUDA {
		if index, err := strconv.ParseUint(text, 10, 16); err == nil {
			return rayDevice, Number(index)
		}
	}
	switch {
	case r.underRay() && len(r.visible) == 1:
		return r.names.localRank, 0
	case r.Launcher != Paddle:
		return r.names.localRank, r.LocalRank
	case !r.has(selectedGPUs):
		return selectedGPUs, 0
	}
	first, _, _ := strings.Cut(r.vars[selectedGPUs], ",")
	index, err := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
	if err != nil {
		r.fail(finding.BadValue, selectedGPUs, "Set it to the worker's device number.", "%s is %.40q, which is not a device number", selectedGPUs, r.vars[selectedGPUs])
		return selectedGPUs, Unknown
	}
	return selectedGPUs, Number(index)
}

func (r *reader) deviceRemedy() string {
	if r.Launcher == Slurm && r.bindsGPUs() {
		return "Ask for --gpus-per-node and not --gpus-per-task, or add --gpu-bind=none; or make the program use device 0."
	}
	return "Show every process all of its node's GPUs, and start no more processes than there are GPUs."
}

// HasMask reports whether the process has CUDA_VISIBLE_DEVICES set.
func (p *Process) HasMask() bool { return p.masked }

// GPU returns the number of the process's GPU on its machine, if that can be told.
func (p *Process) GPU() (int, bool) {
	if p.Device == "" {
		return int(p.LocalRank), p.LocalRank >= 0 && !p.masked
	}
	index, err := strconv.Atoi(p.Device)
	return index, err == nil && (p.deviceIsChosen || !p.masked)
}
