// Package links models how the GPUs of one machine are connected: the link
// between each pair, NUMA affinity and peer access.
//
// A Matrix comes from NVML (package gpu) or from saved nvidia-smi output
// (Parse). It is always square and symmetric, and GPUs are named by their
// position in it. The package touches neither the driver nor the file system.
package links

import (
	"strconv"
	"strings"
)

// Link is nvidia-smi's label for the path between two GPUs.
type Link string

// The labels other than NVLink's, from the nearest path to the farthest.
const (
	Self    Link = "X"
	PIX     Link = "PIX"  // at most one PCIe bridge
	PXB     Link = "PXB"  // several PCIe bridges
	PHB     Link = "PHB"  // a PCIe host bridge
	NODE    Link = "NODE" // several host bridges of one NUMA node
	SYS     Link = "SYS"  // the interconnect between NUMA nodes
	Unknown Link = "?"    // the driver does not say
)

// NVLink returns the label of a bonded set of n NVLinks.
func NVLink(n int) Link { return Link("NV" + strconv.Itoa(n)) }

// NVLinks returns the number of bonded NVLinks, which is 0 for any other path.
func (l Link) NVLinks() int {
	digits, ok := strings.CutPrefix(string(l), "NV")
	if !ok {
		return 0
	}
	n, _ := strconv.Atoi(digits)
	return n
}

// Score orders links: a higher score is a faster path. It is no bandwidth,
// but one NVLink outweighs any PCIe path, so sums of scores compare sensibly.
func (l Link) Score() int {
	switch l {
	case SYS:
		return 1
	case NODE:
		return 2
	case PHB:
		return 3
	case PXB:
		return 4
	case PIX:
		return 5
	}
	return nvlinkScore * l.NVLinks()
}

const nvlinkScore = 10

// Peer is nvidia-smi's label for whether one GPU can read another's memory.
type Peer string

// The labels of `nvidia-smi topo -p2p`.
const (
	PeerSelf        Peer = "X"
	PeerOK          Peer = "OK"
	PeerChipset     Peer = "CNS" // the chipset does not support it
	PeerGPU         Peer = "GNS" // the GPU does not support it
	PeerTopology    Peer = "TNS" // the topology does not support it
	PeerDisabled    Peer = "DR"  // disabled by a driver registry key
	PeerUnsupported Peer = "NS"
	PeerUnknown     Peer = "U"
)

// Refused reports whether the pair is known to have no peer access.
func (p Peer) Refused() bool {
	return p != PeerSelf && p != PeerOK && p != PeerUnknown
}
