package health

import (
	"errors"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
)

// diagnosis is the likely cause of a well-known failure, and the next step.
type diagnosis struct{ cause, remedy string }

const reloadDriver = "reboot, or reload the nvidia kernel modules"

// cudaDiagnoses explains the results of cuInit, by their numbers in cuda.h.
var cudaDiagnoses = map[uint32]diagnosis{
	2:   {"the process may not reserve enough address space", "raise or remove the limit that `ulimit -v` shows"},
	3:   {"the driver could not set up a card", "look for NVRM lines in `dmesg`; on a machine with NVSwitches, " + fabricRemedy},
	34:  {"the toolkit's stub of libcuda.so was loaded in place of the driver", "remove the stubs folder from LD_LIBRARY_PATH"},
	46:  {"the cards are held by another process, or their compute mode forbids their use", "see `nvidia-smi -q -d COMPUTE,PIDS`"},
	100: {"no card is visible to this process", "check CUDA_VISIBLE_DEVICES and `nvidia-smi -L`; a container needs --gpus or a GPU request"},
	101: {"CUDA_VISIBLE_DEVICES repeats a card, or the driver could not set one up", "correct CUDA_VISIBLE_DEVICES, and compare `nvidia-smi -L` with `lspci -d 10de:`"},
	214: {"a card has an uncorrected ECC error", "reset the card with `nvidia-smi --gpu-reset`, or reboot"},
	304: {"a sandbox or a security policy refused a call that the driver needs", "check the permissions of /dev/nvidia*, and the container's seccomp profile"},
	802: {"the NVSwitch fabric is not set up, usually because the fabric manager is not running", fabricRemedy},
	803: {"libcuda.so and the kernel module are of different driver versions", "after a driver upgrade, " + reloadDriver + "; in a container, remove cuda/compat from the library path"},
	804: {"a forward-compatibility libcuda.so was loaded, which this card does not support", "remove the cuda-compat package, or its folder from the library path, or upgrade the host's driver"},
	805: {"the MPS control daemon cannot be reached", "start nvidia-cuda-mps-control, or unset CUDA_MPS_PIPE_DIRECTORY"},
	999: {"the nvidia-uvm module is not loaded or is stuck, or a card has failed", "look for Xid lines in `dmesg`, check that /dev/nvidia-uvm exists, and " + reloadDriver},
}

// CUDAFailure explains why CUDA did not start. The error's CUresult is taken from a Code method
// anywhere in its chain. Without one, the library was not loaded or did not answer.
func CUDAFailure(err error) finding.Finding {
	d := diagnosis{"the driver is not installed, is too old, or hangs", "see whether `nvidia-smi` works; a container needs --gpus and the driver capability compute"}
	var coded interface{ Code() uint32 }
	if errors.As(err, &coded) {
		var known bool
		if d, known = cudaDiagnoses[coded.Code()]; !known {
			d.remedy = "look for NVRM lines in `dmesg`"
		}
	}
	return d.finding(finding.CUDAStart, err)
}

// NVMLFailure explains why NVML, the library that reports on the cards, did not start or list them.
func NVMLFailure(err error) finding.Finding {
	d := diagnosis{remedy: "see whether `nvidia-smi` works, and look for NVRM lines in `dmesg`; a container needs --gpus and the driver capability utility"}
	if strings.Contains(strings.ToLower(err.Error()), "mismatch") {
		d = diagnosis{"the driver was upgraded, and the old kernel module is still loaded", reloadDriver}
	}
	return d.finding(finding.NoDriver, err)
}

func (d diagnosis) finding(code finding.Code, err error) finding.Finding {
	message := err.Error()
	if d.cause != "" {
		message += "; likely cause: " + d.cause
	}
	return finding.Finding{Severity: finding.Error, Code: code, Message: message, Remedy: d.remedy}
}
