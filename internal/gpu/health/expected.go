package health

import (
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// Expected is what a machine should have. A card that has dropped out of the driver's list, or a
// link that is down on every card alike, can only be noticed by comparing with it.
type Expected struct {
	// GPUs is the least number of physical cards that the driver must show, whatever the job's mask.
	GPUs int
	// Baseline is the same machine, or one of the same build, when it was healthy. It may be nil.
	Baseline *Machine
}

func (j *checker) count() {
	have, want, source := len(j.machine.GPUs), max(j.expected.GPUs, 1), "at least %d should be there"
	baseline := j.expected.Baseline
	// A number that the user gives overrides the baseline's, so that one baseline serves smaller machines.
	if baseline != nil && j.expected.GPUs == 0 {
		want, source = max(len(baseline.GPUs), 1), "the baseline has %d"
	}
	if have >= want {
		return
	}
	j.findings = append(j.findings, finding.Finding{
		Severity: finding.Error, Code: finding.MissingGPU,
		Message: fmt.Sprintf("the driver shows %s, but "+source, phrase.Plural(have, "GPU"), want) + j.whichAreMissing(),
		Remedy:  "compare `nvidia-smi -L` with `lspci -d 10de:` and look for NVRM lines in `dmesg`; in a container, check which cards it was given",
	})
}

// whichAreMissing names the missing cards, if the baseline was made on this very machine.
func (j *checker) whichAreMissing() string {
	if j.expected.Baseline == nil {
		return ""
	}
	var missing []string
	for _, saved := range j.expected.Baseline.GPUs {
		if j.machine.withUUID(saved.UUID) == nil {
			missing = append(missing, fmt.Sprintf("%s at %s", saved.UUID, saved.BusID))
		}
	}
	if len(missing) == 0 || len(missing) == len(j.expected.Baseline.GPUs) {
		return ""
	}
	return "; missing: " + phrase.List(missing)
}

func (m *Machine) withUUID(uuid string) *GPU {
	if i := slices.IndexFunc(m.GPUs, func(g GPU) bool { return g.UUID == uuid }); i >= 0 && uuid != "" {
		return &m.GPUs[i]
	}
	return nil
}

// saved returns the baseline's counterpart of a card, or nil. Two machines with as many cards are
// matched slot by slot, since links belong to the slot. Otherwise only the same card matches.
func (j *checker) saved(g *GPU) *GPU {
	baseline := j.expected.Baseline
	if baseline == nil {
		return nil
	}
	if len(baseline.GPUs) != len(j.machine.GPUs) {
		return baseline.withUUID(g.UUID)
	}
	return &baseline.GPUs[slices.IndexFunc(j.machine.GPUs, func(other GPU) bool { return other.Index == g.Index })]
}

// model reports a card of another model than the baseline's. Its links are then not comparable.
func (j *checker) model(g, saved *GPU) (same bool) {
	if saved.Name == "" || g.Name == "" || saved.Name == g.Name {
		return true
	}
	j.add(finding.Error, finding.UnexpectedGPU, g, "use a baseline from a machine of this build", "the baseline has %s in its place", phrase.Printable(saved.Name))
	return false
}
