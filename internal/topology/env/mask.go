package env

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/phrase"
)

const maskVariable = "CUDA_VISIBLE_DEVICES"

// maxDevices bounds the entries read from a mask; no machine comes near it.
const maxDevices = 1024

// hidingMasks are the usual ways to hide every GPU on purpose. NoDevFiles is Slurm's.
var hidingMasks = []string{"", "-1", "NoDevFiles"}

// HidesEveryGPU reports whether a value of CUDA_VISIBLE_DEVICES is one of the usual ways to ask for no GPU.
func HidesEveryGPU(mask string) bool { return slices.Contains(hidingMasks, strings.TrimSpace(mask)) }

// readMask returns the devices that the mask shows. Like CUDA, it stops at the
// first entry that is malformed or names no card.
func (r *reader) readMask() []string {
	var visible []string
	entries := strings.SplitN(strings.TrimSpace(r.vars[maskVariable]), ",", maxDevices)
	for i, entry := range entries {
		device, valid := normalDevice(strings.TrimSpace(entry))
		switch {
		case !valid && i == len(entries)-1 && HidesEveryGPU(device):
			return visible
		case !valid:
			return r.endAtBadEntry(visible, i, device)
		case !r.hasCard(device):
			r.reportAbsentCard(device, len(visible) == 0)
			return visible
		case slices.Contains(visible, device):
			r.fail(finding.SharedGPU, maskVariable, "List each GPU once.", "%s lists GPU %s twice", maskVariable, device)
		}
		visible = append(visible, device)
	}
	return visible
}

// endAtBadEntry reports a malformed entry. CUDA reads a number from the start of
// one such as "0 1" or "0-3".
func (r *reader) endAtBadEntry(visible []string, i int, entry string) []string {
	const remedy = "List device numbers or UUIDs with commas between them."
	if device, isNumber := normalDevice(entry[:len(entry)-len(strings.TrimLeft(entry, "0123456789"))]); isNumber {
		r.warn(finding.BadValue, maskVariable, remedy, "entry %d of %s is %.40q, of which CUDA reads only the %s", i, maskVariable, entry, device)
		return append(visible, device)
	}
	r.warn(finding.BadValue, maskVariable, remedy, "entry %d of %s is %.40q, so CUDA ignores it and all after it", i, maskVariable, entry)
	return visible
}

// cards returns the machine's cards, or none if they are not known.
func (r *reader) cards() []inventory.Card {
	if r.options.Hardware == nil {
		return nil
	}
	return r.options.Hardware.Cards
}

// hasCard reports whether the machine may have the device.
func (r *reader) hasCard(device string) bool {
	// The list has no UUID for a card that does not answer, nor for a GPU that is cut into MIG instances.
	unlisted := slices.ContainsFunc(r.cards(), func(c inventory.Card) bool { return c.UUID == "" || isMIG(c.UUID) })
	return len(r.cards()) == 0 || inventory.Find(r.cards(), device) >= 0 || unlisted && (strings.HasPrefix(device, "GPU-") || strings.HasPrefix(device, "MIG-GPU-"))
}

func (r *reader) reportAbsentCard(device string, isFirst bool) {
	report, outcome := r.warn, "ignores it and all after it"
	if isFirst {
		report, outcome = r.fail, "finds no GPU"
	}
	report(finding.UnknownDevice, maskVariable, "Number the GPUs as nvidia-smi -L does here: a container or a Slurm job counts its own from 0.",
		"%s names device %s, which is not among this machine's %s, so CUDA %s", maskVariable, device, phrase.Plural(len(r.cards()), "GPU"), outcome)
}

func normalDevice(entry string) (string, bool) {
	if index, err := strconv.ParseUint(entry, 10, 16); err == nil {
		return strconv.Itoa(int(index)), true
	}
	return entry, isUUID(entry)
}

func isUUID(device string) bool {
	return (strings.HasPrefix(device, "GPU-") || isMIG(device)) && isHost(strings.ReplaceAll(device, "/", "-"))
}

func isMIG(device string) bool { return strings.HasPrefix(device, "MIG-") }

// checkMIG reports what MIG instances cannot do. Most of it depends on the
// versions of the driver and NCCL, and so is a warning.
func (r *reader) checkMIG() {
	var instances []string
	var parents []int
	for _, card := range r.visibleCards() {
		if isMIG(card.UUID) {
			instances, parents = append(instances, card.UUID), append(parents, card.Index)
		}
	}
	if len(r.cards()) == 0 {
		instances = slices.DeleteFunc(slices.Clone(r.visible), func(device string) bool { return !isMIG(device) })
	}
	used := parents[:max(0, min(len(parents), int(r.LocalSize)))]
	switch {
	case len(slices.Compact(slices.Sorted(slices.Values(used)))) < len(used) && !r.sharesGPUs:
		r.fail(finding.MIGInstances, maskVariable, "Give each rank a whole GPU, or an instance of a GPU of its own.",
			"the node's %d ranks would use MIG instances of one GPU, which NCCL refuses as a duplicate GPU", r.LocalSize)
	case len(instances) > 1 && r.masked:
		r.warn(finding.MIGInstances, maskVariable, "Show each process one instance.",
			"%s lists %d MIG instances, but with drivers before R570 a process sees only one", maskVariable, len(instances))
	case len(instances) > 0 && r.WorkerNum > 1 && !r.sharesGPUs:
		r.warn(finding.MIGInstances, maskVariable, "Use whole GPUs, unless the ranks communicate through Gloo.",
			"a job of %d ranks runs on MIG instances, which have no peer access and which most releases of NCCL do not support", r.WorkerNum)
	}
}

// visibleCards returns the machine's cards that the process sees.
func (r *reader) visibleCards() []inventory.Card {
	if !r.masked {
		return r.cards()
	}
	var cards []inventory.Card
	for _, device := range r.visible {
		if i := inventory.Find(r.cards(), device); i >= 0 {
			cards = append(cards, r.cards()[i])
		}
	}
	return cards
}
