// Package health decides whether a machine's GPUs are fit to run a job. It is the one judgement
// behind both `gpuci check` and the bench.
//
// Package gpu reads a Machine from the driver, and Judge turns it into findings. This package calls
// no driver. Whatever a driver does not report stays at its zero value, and a zero value is never a
// fault, so old drivers and consumer cards raise no alarm.
package health

import (
	"cmp"
	"fmt"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/phrase"
)

// Machine is the state of every GPU that the driver shows, in PCI order. Reports store it, and a
// stored Machine serves as a baseline, so its JSON names are fixed.
type Machine struct {
	GPUs []GPU `json:"gpus"`
}

// GPU is the state of one physical card. A card in MIG mode appears once.
type GPU struct {
	inventory.Card
	BusID string `json:"pci_bus_id,omitempty"`
	MIG   bool   `json:"mig,omitempty"`
	// Used says that the job may use the card. The others are read only to compare links with.
	Used bool `json:"used"`
	// Error says why the card does not answer. The fields below are then incomplete.
	Error string `json:"error,omitempty"`
	// Unread lists the errors of queries that failed although the card supports them.
	Unread []string `json:"unread,omitempty"`

	NVLinks   NVLinks `json:"nvlinks,omitzero"`
	PCIeLanes int     `json:"pcie_lanes,omitempty"`
	// MaxPCIeLanes is the most that the card can use.
	MaxPCIeLanes int    `json:"max_pcie_lanes,omitempty"`
	Fabric       Fabric `json:"fabric,omitzero"`

	ClockReasons ClockReasons `json:"clock_reasons,omitempty"`
	// UncorrectedECC counts errors since the driver was loaded. The lifetime count is not read,
	// because it includes errors whose memory was replaced long ago.
	UncorrectedECC uint64 `json:"uncorrected_ecc,omitempty"`
	// RemapPending says that bad memory will be replaced at the next reset: by row remapping from
	// Ampere on, and by page retirement before.
	RemapPending bool `json:"remap_pending,omitempty"`
	RemapFailed  bool `json:"remap_failed,omitempty"`
	// Recovery is what the driver asks for after a fault, such as "a GPU reset".
	Recovery          string `json:"recovery,omitempty"`
	ComputeProhibited bool   `json:"compute_prohibited,omitempty"`
}

func (g *GPU) String() string {
	return fmt.Sprintf("GPU %d (%s)", g.Index, phrase.Printable(cmp.Or(g.Name, "unreadable")))
}

// NVLinks counts a card's NVLinks by their state, and the active ones by their other end.
type NVLinks struct {
	Active   int `json:"active"`
	Inactive int `json:"inactive"`
	ToSwitch int `json:"to_switch,omitempty"`
	// Unknown says that the driver failed to report the links, so the counts mean nothing.
	Unknown bool `json:"unknown,omitempty"`
	// ToBusID holds the links that lead straight to another device, by its PCI address.
	ToBusID map[string]int `json:"to_pci_bus_id,omitempty"`
}

// NVLinksTo returns how many NVLinks join two cards, directly or through switches.
func (g *GPU) NVLinksTo(other *GPU) int {
	return g.NVLinks.ToBusID[other.BusID] + min(g.NVLinks.ToSwitch, other.NVLinks.ToSwitch)
}

// Fabric is a card's registration with the fabric manager, which sets up the NVSwitches of
// machines from Hopper on.
type Fabric struct {
	State FabricState `json:"state"`
	// Error says why the registration failed.
	Error string `json:"error,omitempty"`
	// Faults are lasting problems of a registered card, such as "its bandwidth is degraded".
	Faults []string `json:"faults,omitempty"`
	// Recovering says that the fabric is repairing a route or a timeout by itself.
	Recovering bool `json:"recovering,omitempty"`
}

// FabricState is how far a registration has come. It is empty for a card with no fabric.
type FabricState string

// The states of a registration.
const (
	FabricNotStarted FabricState = "not started"
	FabricInProgress FabricState = "in progress"
	FabricCompleted  FabricState = "completed"
)

// Used returns the cards that the job may use.
func (m *Machine) Used() []*GPU {
	return m.where(func(g *GPU) bool { return g.Used })
}

func (m *Machine) where(keep func(*GPU) bool) []*GPU {
	var kept []*GPU
	for i := range m.GPUs {
		if keep(&m.GPUs[i]) {
			kept = append(kept, &m.GPUs[i])
		}
	}
	return kept
}
