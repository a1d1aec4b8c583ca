package placement

import (
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
)

// checkMIG reports the first rank that lands on a MIG instance, unless its
// environment has said so already. Only a live machine's matrix names its cards.
func (r *Result) checkMIG() {
	if r.Layout.World < 2 || slices.ContainsFunc(r.Findings, func(f finding.Finding) bool { return f.Code == finding.MIGInstances }) {
		return
	}
	for _, node := range r.Nodes {
		for local, gpu := range node.GPUs {
			if m := node.Machine.Links; m != nil && strings.HasPrefix(m.GPUs[gpu].UUID, "MIG-") {
				r.report(finding.Warning, finding.MIGInstances, "Use whole GPUs, unless the ranks communicate through Gloo.",
					"rank %d runs on a MIG instance of %s, which has no peer access and which most releases of NCCL do not support", node.Ranks[local], node.Name)
				return
			}
		}
	}
}
