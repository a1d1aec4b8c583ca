package placement

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/internal/phrase"
)

// In a rack such as the GB200 NVL72, NVLink joins the GPUs of several nodes into
// one domain. No node's matrix shows that, so the job states the domain's size.
// Consecutive nodes fill one domain after another: with 72 GPUs to a domain and 4
// to a node, nodes 0-17 share the first.

// CheckDomain refuses an NVLink domain that the job's machines cannot make up.
func (j Job) CheckDomain() error {
	for _, m := range j.Machines {
		switch {
		case j.NVLinkDomain == 0 || m.GPUs == 0:
		case j.NVLinkDomain%m.GPUs != 0:
			return fmt.Errorf("a domain of %s is no whole number of nodes with %d each: give the GPUs of a whole domain, such as 72", phrase.Plural(j.NVLinkDomain, "GPU"), m.GPUs)
		case m.GPUs > 1 && m.Links != nil && m.Links.Links != nil && m.Links.Link(0, 1).Score() > 0 && !m.Links.HasNVLink():
			return errors.New("the machine's matrix has no NVLink, so its GPUs are in no NVLink domain")
		}
	}
	return nil
}

func (r *Result) assignDomains() {
	domain, used := -1, 0
	for i, node := range r.Nodes {
		gpus := cmp.Or(node.Machine.GPUs, len(node.visible))
		if used += gpus; i == 0 || used > r.NVLinkDomain {
			domain, used = domain+1, gpus
		}
		node.domain = domain
	}
}

// countDomains returns the number of domains that the nodes, given by index, are in.
func (r *Result) countDomains(nodes []int) int {
	if r.NVLinkDomain == 0 || len(nodes) < 2 {
		return len(nodes)
	}
	domains := map[int]bool{}
	for _, n := range nodes {
		domains[r.Nodes[n].domain] = true
	}
	return len(domains)
}
