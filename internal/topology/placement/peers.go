package placement

import (
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/links"
)

// maxPeers is how many GPUs one GPU can map at once without an NVSwitch.
const maxPeers = 8

// checkPeerLimit reports the first node on which a framework that enables peer
// access between all pairs would run out of peers.
func (r *Result) checkPeerLimit() {
	type layout struct {
		machine *Machine
		gpus    string
	}
	checked := map[layout]bool{}
	for _, node := range r.Nodes {
		if node.Machine.Links == nil || len(node.GPUs) <= maxPeers+1 {
			continue
		}
		key := layout{node.Machine, Mask(node.GPUs)}
		if checked[key] {
			continue
		}
		checked[key] = true
		gpus := slices.Compact(slices.Sorted(slices.Values(node.GPUs)))
		for _, gpu := range gpus {
			if peers := countPeers(node.Machine.Links, gpu, gpus); peers > maxPeers {
				r.report(finding.Warning, finding.PeerLimit, "Show each process at most 9 GPUs, or let the framework enable only the pairs that it uses, as NCCL does.",
					"GPU %d of %s has %d possible peers in this job, but the hardware maps at most %d at once: enabling peer access between all pairs fails",
					gpu, node.Name, peers, maxPeers)
				return
			}
		}
	}
}

// countPeers returns how many of the GPUs count towards one GPU's limit of peers. That is none if NVLink
// joins it to all the others, because among so many GPUs this takes an NVSwitch, which has no limit.
func countPeers(m *links.Matrix, gpu int, gpus []int) int {
	peers, switched := 0, true
	for _, other := range gpus {
		if other == gpu {
			continue
		}
		switched = switched && m.Link(gpu, other).NVLinks() > 0
		if peer := m.Peer(gpu, other); peer == links.PeerOK || peer == links.PeerUnknown && m.Link(gpu, other) != links.SYS {
			peers++
		}
	}
	if switched {
		return 0
	}
	return peers
}
