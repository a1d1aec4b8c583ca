// Package live checks the calling process's own environment against its machine.
//
// It sends nothing over the network, resolves no host name and does not call the
// driver: the caller reads the cards.
package live

import (
	"net"
	"os"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/envdump"
)

// Check examines this process as a job's prologue: it may be a rank, an
// environment in which a launcher is about to start, or part of no job at all.
// The job that it returns has one process. The cards are as for Hardware.
func Check(cards []inventory.Card) *env.Job {
	return Read(env.Options{Prologue: true, Hardware: Hardware(cards)})
}

// Read examines this process's environment.
func Read(options env.Options) *env.Job {
	return env.Read([]envdump.Dump{envdump.FromEntries("this process", os.Environ())}, options)
}

// Hardware describes this machine. The cards are all that the driver lists,
// whatever CUDA_VISIBLE_DEVICES says. With no cards, the checks that need them are left out.
func Hardware(cards []inventory.Card) *env.Hardware {
	hardware := &env.Hardware{Cards: cards}
	interfaces, _ := net.Interfaces() // A sandbox may refuse, which leaves them unknown.
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			hardware.Interfaces = append(hardware.Interfaces, i.Name)
		}
	}
	return hardware
}
