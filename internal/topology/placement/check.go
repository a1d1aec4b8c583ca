// Package placement puts a job's ranks on its machines' GPUs and judges the
// result. It joins the framework's groups (package ranks), the processes'
// environments (package env) and the machines' links (package links).
//
// Time and memory are linear in the world size: nodes that hold the same
// pattern of groups share one analysis.
package placement

import (
	"fmt"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// Job is what there is to check. Only Layout is required.
type Job struct {
	Layout   *ranks.Layout
	Machines []*Machine
	// Environment is the processes' conclusions. If it has every rank's machine
	// and GPU, it places the ranks; otherwise they fill the nodes in order.
	Environment *env.Job
	Expected    []Expectation
	// NVLinkDomain is how many GPUs one NVLink fabric joins across nodes, such as 72
	// for an NVL72 rack. It is 0 if NVLink ends at the node.
	NVLinkDomain int
}

// Machine describes some identical nodes.
type Machine struct {
	Name string
	// Hosts names the nodes of a hostfile. Their RanksPerNode is only the most that each takes.
	Hosts []string
	// Count is the number of nodes. 0 means one, or for the last machine as many
	// as the job needs.
	Count int
	// GPUs is the number of cards in a node. 0 means as many as are used.
	GPUs         int
	RanksPerNode int           // 0 means one for each visible GPU, or an even share of the world
	Devices      []int         // CUDA_VISIBLE_DEVICES; nil shows every GPU in order
	Links        *links.Matrix // nil if unknown
}

// Node is one machine and the ranks on it.
type Node struct {
	Name    string
	Machine *Machine
	Ranks   []int // by local rank
	GPUs    []int // the GPU of each of Ranks
	visible []int // the GPUs that the ranks could be given
	advice  *Advice
	domain  int // its NVLink domain; without any, each node has its own
}

// Result is the verdict on a job.
type Result struct {
	Layout   *ranks.Layout
	Nodes    []*Node // none if nothing is known of the machines
	Kinds    []KindReport
	Advice   []*Advice
	Findings finding.List
	// NVLinkDomain is that of the Job.
	NVLinkDomain int

	locations []location // by rank
}

// location is where a rank runs. The node is -1 for a rank that has no place.
type location struct{ node, gpu int32 }

// Check places and judges a job whose machines pass Validate.
func Check(job Job) *Result {
	r := &Result{Layout: job.Layout, NVLinkDomain: job.NVLinkDomain}
	r.checkOrder()
	r.checkExpected(job.Expected)
	if job.Environment != nil {
		r.checkEnvironment(job.Environment)
	}
	if !r.placeAsLaunched(job.Environment, job.Machines) {
		r.placeInOrder(job.machinesToFill())
	}
	if len(r.Nodes) > 0 {
		r.locateRanks()
		r.assignDomains()
		r.advise()
		r.checkPeerLimit()
		r.checkMIG()
		r.connectGroups()
	}
	return r
}

// Validate fills in GPUs from the links, and refuses a machine that contradicts itself.
func (m *Machine) Validate() error {
	if m.Links != nil {
		if m.GPUs != 0 && m.GPUs != len(m.Links.GPUs) {
			return fmt.Errorf("the machine is said to have %s, but its matrix has %d", phrase.Plural(m.GPUs, "GPU"), len(m.Links.GPUs))
		}
		m.GPUs = len(m.Links.GPUs)
	}
	switch {
	case m.GPUs > links.MaxGPUs, len(m.Devices) > links.MaxGPUs:
		return fmt.Errorf("%d GPUs in a node are beyond the limit of %d", max(m.GPUs, len(m.Devices)), links.MaxGPUs)
	case m.Count > ranks.MaxWorld, m.RanksPerNode > ranks.MaxWorld:
		return fmt.Errorf("%d nodes or ranks are beyond the limit of %d", max(m.Count, m.RanksPerNode), ranks.MaxWorld)
	}
	for _, gpu := range m.Devices {
		if m.GPUs > 0 && gpu >= m.GPUs {
			return fmt.Errorf("the devices include GPU %d, but the machine's last is GPU %d", gpu, m.GPUs-1)
		}
	}
	return nil
}

func (r *Result) report(severity finding.Severity, code finding.Code, remedy, format string, args ...any) {
	r.Findings = append(r.Findings, finding.Finding{Severity: severity, Code: code, Remedy: remedy, Message: fmt.Sprintf(format, args...)})
}

func (r *Result) checkOrder() {
	if r.Layout.Caveat == "" {
		return
	}
	// Releases from before the expert grid accept such an order for a dense model.
	severity := finding.Warning
	if r.Layout.HasExperts() {
		severity = finding.Error
	}
	r.report(severity, finding.OrderRefused, "Use an order that names dp and ends with pp.", "%s", r.Layout.Caveat)
}

func (r *Result) checkEnvironment(environment *env.Job) {
	r.Findings = append(r.Findings, environment.Findings...)
	for _, p := range environment.Processes {
		severalGPUs := p.DrivesSeveralGPUs() || r.Layout.StartsOwnRanks() && p.Launcher != env.Torchrun
		if severalGPUs && int(p.WorkerNum) < r.Layout.World {
			continue
		}
		if p.WorkerNum.Known() && int(p.WorkerNum) != r.Layout.World {
			r.Findings = append(r.Findings, finding.Finding{
				Severity: finding.Error, Code: finding.WorldMismatch, Variable: p.WorldVariable(), Sources: []string{p.Source},
				Message: fmt.Sprintf("the process concludes a world of %d, but the job is %v", p.WorkerNum, r.Layout),
				Remedy:  "Start as many processes as the sizes multiply to.",
			})
			return
		}
	}
}
