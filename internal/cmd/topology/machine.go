package topology

import (
	"cmp"
	"errors"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/topology/jobfile"
	"github.com/gpuci/gpuci/internal/topology/placement"
)

// machineFlags describe a job's nodes, all alike.
type machineFlags struct {
	matrixFlags
	machine  placement.Machine
	devices  string
	live     bool
	hostfile string
	cards    cli.CardSizes
	domain   int

	liveCards []inventory.Card // set by apply, if live is
}

func (f *machineFlags) addFlags(flags *pflag.FlagSet) {
	f.matrixFlags.addFlags(flags)
	flags.BoolVar(&f.live, "live", false, "read the links, and CUDA_VISIBLE_DEVICES, of this machine")
	flags.StringVar(&f.hostfile, "hostfile", "", "an MPI or DeepSpeed `FILE` that lists the nodes and their slots")
	flags.Var((*count)(&f.machine.Count), "nodes", "the number of nodes (default: as many as the job needs)")
	flags.Var((*count)(&f.machine.GPUs), "gpus-per-node", "the GPUs in a node (default: those of the matrix)")
	cli.AddCardsFlag(flags, &f.cards, "the cards of a node, in place of --gpus-per-node")
	flags.Var((*count)(&f.domain), "nvlink-domain", "the number of `GPUS` that NVLink joins across nodes, such as 72 in an NVL72 rack")
	flags.Var((*count)(&f.machine.RanksPerNode), "ranks-per-node", "the processes on a node (default: one for each visible GPU)")
	flags.StringVar(&f.devices, "devices", "", "each node's CUDA_VISIBLE_DEVICES, a `LIST` such as 0,3,1,2")
}

// apply returns the machines with the flags that were given in place of their fields.
func (f *machineFlags) apply(machines []*placement.Machine) ([]*placement.Machine, error) {
	given, err := f.read()
	if err != nil {
		return nil, err
	}
	if f.hostfile != "" {
		var like placement.Machine // The job file's first machine describes every host.
		if len(machines) > 0 {
			like = *machines[0]
			like.RanksPerNode = 0
		}
		if machines, err = jobfile.LoadHostfile(f.hostfile, like); err != nil {
			return nil, err
		}
	}
	if len(machines) == 0 && (given.Links != nil || given.Devices != nil || cmp.Or(given.Count, given.GPUs, given.RanksPerNode) > 0) {
		machines = []*placement.Machine{{}}
	}
	for _, m := range machines {
		if given.Links != nil && given.Links.Links == nil && m.Links != nil {
			m.Links.Peers = nil // --p2p alone replaces only the file's peer access.
			if err := m.Links.Merge(given.Links); err != nil {
				return nil, exit.Usagef("--p2p: %w", err)
			}
		} else if given.Links != nil {
			m.Links, m.GPUs = given.Links, 0
		}
		if given.Devices != nil {
			m.Devices = given.Devices
		}
		m.Count, m.GPUs, m.RanksPerNode = cmp.Or(given.Count, m.Count), cmp.Or(given.GPUs, m.GPUs), cmp.Or(given.RanksPerNode, m.RanksPerNode)
		if err := m.Validate(); err != nil {
			return nil, exit.Usagef("--nodes, --gpus-per-node, --ranks-per-node or --devices: %w", err)
		}
	}
	return machines, nil
}

func (f *machineFlags) read() (m placement.Machine, err error) {
	m = f.machine
	m.GPUs = cmp.Or(m.GPUs, len(f.cards))
	if m.Links, err = f.load(); err != nil {
		return m, err
	}
	if f.live {
		if m.Links, m.Devices, err = liveLinks(); err != nil {
			return m, err
		}
		for _, gpu := range m.Links.GPUs {
			f.liveCards = append(f.liveCards, gpu.Card)
		}
	}
	if f.devices != "" {
		if m.Devices, err = placement.ParseDevices(f.devices); err != nil {
			return m, exit.Usagef("--devices: %w", err)
		}
	}
	if m.Devices != nil && len(m.Devices) == 0 {
		return m, errors.New("CUDA_VISIBLE_DEVICES hides every GPU")
	}
	return m, nil
}
