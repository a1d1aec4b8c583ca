package env

import "github.com/gpuci/gpuci/internal/gpu/inventory"

// Hardware is what is known of the machine on which a process runs.
type Hardware struct {
	// Cards are all its GPUs and MIG instances in PCI order, whatever the device mask says.
	Cards []inventory.Card
	// Interfaces are the names of its network interfaces that are up, or nil if they are not known.
	Interfaces []string
}
