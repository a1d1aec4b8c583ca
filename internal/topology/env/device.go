package env

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

const maskVariable = "CUDA_VISIBLE_DEVICES"

// chooseDevice works out the process's GPU: the one at its local rank among
// those that it sees, or for Paddle the one at FLAGS_selected_gpus.
func (r *reader) chooseDevice() {
	name, index := r.deviceIndex()
	r.names.device = maskVariable
	if name == selectedGPUs {
		r.names.device = selectedGPUs
	}
	if r.masked = r.has(maskVariable); !r.masked {
		if r.deviceIsChosen = r.has(name) && name == selectedGPUs; index >= 0 && (r.deviceIsChosen || name != selectedGPUs) {
			r.Device = index.String()
		}
		return
	}
	visible := r.visibleDevices()
	if len(visible) == 0 {
		r.warn(finding.NoVisibleDevice, maskVariable, "Unset it to see every GPU, unless this job runs on CPUs.", "%s hides every GPU", maskVariable)
		return
	}
	if index >= Number(len(visible)) {
		r.fail(finding.LocalRankNoDevice, name, r.deviceRemedy(), "%s is %d, but %s=%s shows only %s, numbered from 0",
			name, index, maskVariable, strings.Join(visible, ","), phrase.Plural(len(visible), "device"))
	}
	switch {
	case len(visible) == 1:
		// Slurm's per-task binding shows each task a different card as device 0.
		r.Device, r.deviceIsChosen = visible[0], r.Launcher != Slurm || visible[0] != "0" || r.vars["SLURM_GPUS_ON_NODE"] == "1" && !r.bindsGPUs()
	case index >= 0 && index < Number(len(visible)):
		r.Device, r.deviceIsChosen = visible[index], true
	}
}

// deviceIndex returns the process's device number, and the variable that gives it.
func (r *reader) deviceIndex() (string, Number) {
	if r.Launcher != Paddle {
		return r.names.localRank, r.LocalRank
	}
	if !r.has(selectedGPUs) {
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

func (r *reader) bindsGPUs() bool {
	return r.has("SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_TRES_PER_TASK")
}

func (r *reader) deviceRemedy() string {
	if r.Launcher == Slurm {
		return "Ask for --gpus-per-node and not --gpus-per-task, or add --gpu-bind=none; or make the program use device 0."
	}
	return "Show every process all of its node's GPUs, or start no more processes than there are GPUs."
}

// visibleDevices reads the mask as CUDA does: it ends at the first invalid entry.
func (r *reader) visibleDevices() []string {
	var visible []string
	entries := strings.Split(r.vars[maskVariable], ",")
	for i, entry := range entries[:min(len(entries), maxDevices)] {
		device, valid := normalDevice(strings.TrimSpace(entry))
		switch {
		case !valid && (i > 0 && (device != "" || i < len(entries)-1) || i == 0 && len(entries) > 1):
			r.warn(finding.BadValue, maskVariable, "List device numbers or UUIDs with commas between them.",
				"entry %d of %s is %.40q, so CUDA ignores it and all after it", i, maskVariable, entry)
			return visible
		case !valid:
			return visible
		case slices.Contains(visible, device):
			r.fail(finding.SharedGPU, maskVariable, "List each GPU once.", "%s lists GPU %s twice", maskVariable, device)
		}
		visible = append(visible, device)
	}
	return visible
}

// maxDevices bounds the entries read from a mask; no machine comes near it.
const maxDevices = 1024

func normalDevice(entry string) (string, bool) {
	if index, err := strconv.ParseUint(entry, 10, 16); err == nil {
		return strconv.Itoa(int(index)), true
	}
	return entry, isUUID(entry)
}

func isUUID(device string) bool {
	return (strings.HasPrefix(device, "GPU-") || strings.HasPrefix(device, "MIG-")) && isHost(strings.ReplaceAll(device, "/", "-"))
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
