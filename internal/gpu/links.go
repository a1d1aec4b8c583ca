package gpu

import (
	"fmt"
	"math/bits"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/gpu/nvml"
)

// The sizes of the affinity masks asked for: the Linux kernel's own limits.
const (
	maxCPUs      = 8192
	maxNUMANodes = 1024
)

var (
	pciePaths = map[nvml.GpuTopologyLevel]links.Link{
		nvml.TOPOLOGY_INTERNAL:   links.PIX, // two GPUs on one board
		nvml.TOPOLOGY_SINGLE:     links.PIX,
		nvml.TOPOLOGY_MULTIPLE:   links.PXB,
		nvml.TOPOLOGY_HOSTBRIDGE: links.PHB,
		nvml.TOPOLOGY_NODE:       links.NODE,
		nvml.TOPOLOGY_SYSTEM:     links.SYS,
	}
	peerStatuses = map[nvml.GpuP2PStatus]links.Peer{
		nvml.P2P_STATUS_OK:                         links.PeerOK,
		nvml.P2P_STATUS_CHIPSET_NOT_SUPPORTED:      links.PeerChipset,
		nvml.P2P_STATUS_GPU_NOT_SUPPORTED:          links.PeerGPU,
		nvml.P2P_STATUS_IOH_TOPOLOGY_NOT_SUPPORTED: links.PeerTopology,
		nvml.P2P_STATUS_DISABLED_BY_REGKEY:         links.PeerDisabled,
		nvml.P2P_STATUS_NOT_SUPPORTED:              links.PeerUnsupported,
	}
)

// Links reads how the cards are connected; GPU i of the matrix is cards[i]. What the driver does
// not say is unknown in the matrix, so the only errors are an unusable card and those of IsFailure.
// It makes a few driver calls for each pair and each NVLink.
func Links(cards []*Device) (*links.Matrix, error) {
	var reader linkReader
	matrix := &links.Matrix{}
	ports := make([]nvlinkPorts, len(cards))
	for i, card := range cards {
		if card.Err != nil {
			return nil, fmt.Errorf("%v: %w", card, card.Err)
		}
		ports[i] = reader.ports(card)
		matrix.GPUs = append(matrix.GPUs, reader.describe(card))
		matrix.Links = append(matrix.Links, make([]links.Link, len(cards)))
		matrix.Peers = append(matrix.Peers, make([]links.Peer, len(cards)))
		matrix.Links[i][i], matrix.Peers[i][i] = links.Self, links.PeerSelf
		for j, other := range cards[:i] {
			link, peer := reader.link(card, other, ports[i], ports[j]), reader.peer(card, other, nvml.P2P_CAPS_INDEX_READ)
			matrix.Links[i][j], matrix.Links[j][i] = link, link
			matrix.Peers[i][j], matrix.Peers[j][i] = peer, peer
		}
	}
	if reader.failure != nil {
		return nil, reader.failure
	}
	return matrix, nil
}

// linkReader makes optional calls, and keeps the first failure of the machine.
type linkReader struct{ failure error }

func optional[T any](r *linkReader, card *Device, symbol string, function func() (T, nvml.Return)) (value T, ok bool) {
	if r.failure != nil {
		return value, false
	}
	value, err := call(card.driver, symbol, function)
	if IsFailure(err) {
		r.failure = fmt.Errorf("%v: %w", card, err)
	}
	return value, err == nil
}

func (r *linkReader) describe(card *Device) links.GPU {
	cpus, _ := optional(r, card, "nvmlDeviceGetCpuAffinity", func() ([]uint, nvml.Return) {
		return card.device.GetCpuAffinity(maxCPUs)
	})
	nodes, _ := optional(r, card, "nvmlDeviceGetMemoryAffinity", func() ([]uint, nvml.Return) {
		return card.device.GetMemoryAffinity(maxNUMANodes, nvml.AFFINITY_SCOPE_NODE)
	})
	return links.GPU{Card: card.Card, CPUs: maskSet(cpus), NUMA: maskSet(nodes)}
}

func maskSet(mask []uint) links.Set {
	var set links.Set
	for i, word := range mask {
		for ; word != 0; word &= word - 1 {
			set = set.Add(i*bits.UintSize + bits.TrailingZeros(word))
		}
	}
	return set
}

// nvlinkPorts counts a card's active NVLinks by what is at their other end.
type nvlinkPorts struct {
	toBusID  map[string]int
	toSwitch int
	untyped  int // the driver is too old to say
}

func (r *linkReader) ports(card *Device) nvlinkPorts {
	ports := nvlinkPorts{toBusID: map[string]int{}}
	for port := range nvml.NVLINK_MAX_LINKS {
		state, ok := optional(r, card, "nvmlDeviceGetNvLinkState", func() (nvml.EnableState, nvml.Return) {
			return card.device.GetNvLinkState(port)
		})
		if !ok || state != nvml.FEATURE_ENABLED {
			continue
		}
		remote, typed := optional(r, card, "nvmlDeviceGetNvLinkRemoteDeviceType", func() (nvml.IntNvLinkDeviceType, nvml.Return) {
			return card.device.GetNvLinkRemoteDeviceType(port)
		})
		if !typed {
			ports.untyped++
		} else if remote == nvml.NVLINK_DEVICE_TYPE_SWITCH {
			ports.toSwitch++
			continue
		}
		if pci, ok := optional(r, card, "nvmlDeviceGetNvLinkRemotePciInfo", func() (nvml.PciInfo, nvml.Return) {
			return card.device.GetNvLinkRemotePciInfo(port)
		}); ok {
			ports.toBusID[fmt.Sprintf("%08X:%02X:%02X.0", pci.Domain, pci.Bus, pci.Device)]++
		}
	}
	return ports
}

func (r *linkReader) link(a, b *Device, fromA, fromB nvlinkPorts) links.Link {
	if n := fromA.toBusID[b.BusID] + min(fromA.toSwitch, fromB.toSwitch); n > 0 {
		return links.NVLink(n)
	}
	// NVLink traffic between cards with no direct link can only pass through a switch.
	if n := min(fromA.untyped, fromB.untyped); n > 0 && r.peer(a, b, nvml.P2P_CAPS_INDEX_NVLINK) == links.PeerOK {
		return links.NVLink(n)
	}
	level, ok := optional(r, a, "nvmlDeviceGetTopologyCommonAncestor", func() (nvml.GpuTopologyLevel, nvml.Return) {
		return a.device.GetTopologyCommonAncestor(b.device)
	})
	if path, known := pciePaths[level]; ok && known {
		return path
	}
	return links.Unknown
}

func (r *linkReader) peer(a, b *Device, capability nvml.GpuP2PCapsIndex) links.Peer {
	status, ok := optional(r, a, "nvmlDeviceGetP2PStatus", func() (nvml.GpuP2PStatus, nvml.Return) {
		return a.device.GetP2PStatus(b.device, capability)
	})
	if peer, known := peerStatuses[status]; ok && known {
		return peer
	}
	return links.PeerUnknown
}
