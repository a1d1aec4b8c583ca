package health

import (
	"fmt"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
)

// Judge returns what is wrong with the cards that the job may use, and with the machine as a
// whole. An error is a fault. A warning is something that some healthy machines show too.
func Judge(machine *Machine, expected Expected) finding.List {
	j := &checker{machine: machine, expected: expected}
	j.count()
	for i := range machine.GPUs {
		switch g := &machine.GPUs[i]; {
		case g.Error != "":
			j.lost(g)
		case g.Used:
			j.card(g)
		}
	}
	return j.findings
}

// checker collects the findings of one call of Judge.
type checker struct {
	machine  *Machine
	expected Expected
	findings finding.List
}

func (j *checker) add(severity finding.Severity, code finding.Code, g *GPU, remedy, format string, args ...any) {
	message := g.String() + ": " + fmt.Sprintf(format, args...)
	j.findings = append(j.findings, finding.Finding{Severity: severity, Code: code, GPUs: []int{g.Index}, Message: message, Remedy: remedy})
}

func errorIf(certain bool) finding.Severity {
	if certain {
		return finding.Error
	}
	return finding.Warning
}

// card judges a card that answers. To add a check, add a field to GPU, read it in package gpu, and
// judge it from here.
func (j *checker) card(g *GPU) {
	j.clocks(g)
	j.memory(g)
	j.fabric(g)
	j.links(g)
	if g.Recovery != "" {
		j.add(finding.Error, finding.ResetRequired, g, "drain the machine and do as the driver asks; `dmesg | grep Xid` shows the fault",
			"after a fault, the driver asks for %s", g.Recovery)
	}
	if g.ComputeProhibited {
		j.add(finding.Error, finding.ComputeProhibited, g, "run `nvidia-smi -c DEFAULT` as root, or leave the card out of CUDA_VISIBLE_DEVICES",
			"its compute mode is prohibited, so no process can use it")
	}
	if len(g.Unread) > 0 {
		j.add(finding.Warning, finding.HealthUnknown, g, "see whether `nvidia-smi -q` shows errors for the card",
			"a part of its state could not be read: %s", strings.Join(g.Unread, "; "))
	}
}

func (j *checker) lost(g *GPU) {
	const remedy = "look for its Xid in `dmesg` (79 means that it fell off the bus), then reboot; if it happens again, reseat or replace the card"
	if g.Used {
		j.add(finding.Error, finding.GPULost, g, remedy, "it does not answer: %s", g.Error)
	} else {
		j.add(finding.Warning, finding.GPULost, g, remedy, "it is not one of this job's cards, but it does not answer: %s", g.Error)
	}
}

func (j *checker) memory(g *GPU) {
	const reset = "drain the card and reset it with `nvidia-smi --gpu-reset`, or reboot"
	if g.UncorrectedECC > 0 {
		j.add(finding.Error, finding.UncorrectedECC, g, reset+"; replace it if the errors return",
			"uncorrected ECC errors since the driver was loaded: %d", g.UncorrectedECC)
	}
	if g.RemapFailed {
		j.add(finding.Error, finding.RemapFailed, g, "take the card out of service and have it replaced", "it failed to replace a bad row of its memory with a spare one")
	}
	if g.RemapPending {
		j.add(finding.Error, finding.RemapPending, g, reset, "it has bad memory that only a reset will take out of use")
	}
}

const fabricRemedy = "check `systemctl status nvidia-fabricmanager` and /var/log/fabricmanager.log; the fabric manager's version must be the driver's"

func (j *checker) fabric(g *GPU) {
	switch f := g.Fabric; {
	case f.State == FabricNotStarted || f.State == FabricInProgress:
		j.add(finding.Error, finding.FabricNotReady, g, fabricRemedy, "its registration with the NVLink fabric is %s", f.State)
	case f.Error != "":
		j.add(finding.Error, finding.FabricNotReady, g, fabricRemedy, "its registration with the NVLink fabric failed: %s", f.Error)
	case len(f.Faults) > 0:
		j.add(finding.Error, finding.FabricDegraded, g, fabricRemedy, "on the NVLink fabric, %s", strings.Join(f.Faults, ", and "))
	case f.Recovering:
		j.add(finding.Warning, finding.FabricDegraded, g, "check again in a minute", "the NVLink fabric is recovering from a fault")
	}
}
