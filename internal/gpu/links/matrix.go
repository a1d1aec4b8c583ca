package links

import (
	"fmt"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

// MaxGPUs is the largest matrix that Parse accepts.
const MaxGPUs = 256

// GPU is a card and its place in the machine. Any field may be empty.
type GPU struct {
	inventory.Card     // known only of a live machine
	CPUs           Set // the CPUs nearest to the card
	NUMA           Set // the NUMA nodes nearest to the card
}

// Matrix describes the GPUs of one machine.
type Matrix struct {
	GPUs  []GPU
	Links [][]Link // nil when only peer access is known
	Peers [][]Peer // nil when peer access is unknown
}

// Link returns the path between GPUs a and b.
func (m *Matrix) Link(a, b int) Link {
	if m.Links == nil {
		return Unknown
	}
	return m.Links[a][b]
}

// Peer returns whether GPU a can read GPU b's memory.
func (m *Matrix) Peer(a, b int) Peer {
	if m.Peers == nil {
		return PeerUnknown
	}
	return m.Peers[a][b]
}

// HasNVLink reports whether NVLink joins any pair.
func (m *Matrix) HasNVLink() bool {
	for _, row := range m.Links {
		for _, link := range row {
			if link.NVLinks() > 0 {
				return true
			}
		}
	}
	return false
}

// SpansNUMA reports whether GPUs a and b are known to sit on different NUMA
// nodes. An NVLink label hides the PCIe path, so the affinities decide.
func (m *Matrix) SpansNUMA(a, b int) bool {
	x, y := m.GPUs[a], m.GPUs[b]
	switch {
	case m.Link(a, b) == SYS:
		return true
	case len(x.NUMA) > 0 && len(y.NUMA) > 0:
		return !x.NUMA.Overlaps(y.NUMA)
	default:
		return len(x.CPUs) > 0 && len(y.CPUs) > 0 && !x.CPUs.Overlaps(y.CPUs)
	}
}

// Merge adds to m the links or the peer access that only other knows. It fails
// if the two cannot describe the same machine.
func (m *Matrix) Merge(other *Matrix) error {
	switch {
	case len(m.GPUs) != len(other.GPUs):
		return fmt.Errorf("this matrix has %d GPUs, but the one before it has %d", len(other.GPUs), len(m.GPUs))
	case conflict(m.Links, other.Links):
		return fmt.Errorf("this link matrix differs from the one before it; give each machine its own file")
	case conflict(m.Peers, other.Peers):
		return fmt.Errorf("this peer matrix differs from the one before it; keep only that of `nvidia-smi topo -p2p r`")
	}
	if m.Links == nil && other.Links != nil {
		m.GPUs, m.Links = other.GPUs, other.Links
	}
	if m.Peers == nil {
		m.Peers = other.Peers
	}
	return nil
}

func conflict[T comparable](a, b [][]T) bool {
	if a == nil || b == nil {
		return false
	}
	for i, row := range a {
		for j, cell := range row {
			if cell != b[i][j] {
				return true
			}
		}
	}
	return false
}
