package jobfile

import (
	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/topology/placement"
)

// machines reads a list of machines, or a single one.
func (v value) machines() ([]*placement.Machine, error) {
	var machines []*placement.Machine
	for _, item := range v.items() {
		m, err := item.machine()
		if err != nil {
			return nil, err
		}
		machines = append(machines, m...)
	}
	return machines, nil
}

// machine returns several machines for an entry that names a hostfile.
func (v value) machine() ([]*placement.Machine, error) {
	var hostfile string
	m := &placement.Machine{}
	addMatrix := func(v value) error { return v.mergeMatrix(&m.Links) }
	err := v.fields(map[string]int{}, map[string]func(value) error{
		"name":           into(&m.Name, value.text),
		"nodes":          into(&m.Count, value.count),
		"gpus_per_node":  into(&m.GPUs, value.count),
		"ranks_per_node": into(&m.RanksPerNode, value.count),
		"devices":        into(&m.Devices, value.devices),
		"hostfile":       into(&hostfile, value.file),
		"topo":           addMatrix,
		"p2p":            addMatrix,
	})
	if err != nil {
		return nil, err
	}
	if err := m.Validate(); err != nil {
		return nil, v.errorf("%w", err)
	}
	if hostfile == "" {
		return []*placement.Machine{m}, nil
	}
	if m.Count > 0 {
		return nil, v.errorf("give either nodes or a hostfile, which counts them")
	}
	machines, err := LoadHostfile(hostfile, *m)
	if err != nil {
		return nil, v.errorf("hostfile: %w", err)
	}
	return machines, nil
}

func (v value) devices() ([]int, error) {
	text, err := v.joined()
	if err != nil {
		return nil, err
	}
	devices, err := placement.ParseDevices(text)
	if err != nil {
		return nil, v.errorf("%s: %w", v.name, err)
	}
	return devices, nil
}

func (v value) mergeMatrix(all **links.Matrix) error {
	path, err := v.file()
	if err != nil {
		return err
	}
	if *all, err = AddMatrix(*all, path); err != nil {
		return v.errorf("%s: %w", v.name, err)
	}
	return nil
}
