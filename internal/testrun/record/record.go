// Package record defines the measurement that one run of one test leaves behind.
//
// Records are what profiles and reports are made from. Unknown is never zero: a figure that was
// not measured, or cannot be trusted, is absent. The package has no OS-specific code.
package record

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

// Group says how a test uses the GPUs.
type Group string

// The groups.
const (
	CPU       Group = "cpu"       // no reservation
	Shared    Group = "shared"    // a memory budget on each of its cards
	Exclusive Group = "exclusive" // whole cards
)

// ParseGroup checks a group's name.
func ParseGroup(text string) (Group, error) {
	switch group := Group(text); group {
	case CPU, Shared, Exclusive:
		return group, nil
	}
	return "", fmt.Errorf("unknown group %q: use cpu, shared or exclusive", text)
}

// Method says how GPU memory was measured.
type Method string

// The methods.
const (
	ByDevice   Method = "device"  // the rise in memory of cards that the test had to itself
	ByProcess  Method = "process" // the driver's figures for the test's process tree
	Unmeasured Method = "none"    // no figure can be trusted; Record.Distrust says why
)

// Record is one run of one test. A test that was retried leaves two.
type Record struct {
	Version int    `json:"version"`
	Test    string `json:"test"`
	Shard   int    `json:"shard,omitempty"`  // Bazel's shard, from 1; 0 when not sharded
	Shards  int    `json:"shards,omitempty"` // how many shards Bazel made of the test
	Run     int    `json:"run,omitempty"`    // Bazel's --runs_per_test number, from 1
	Attempt int    `json:"attempt"`          // from 1

	Group     Group `json:"group"`                // what it ran as
	BudgetMiB int64 `json:"budget_mib,omitempty"` // on each card, when shared; the largest if they differ
	// Pooled marks a run with no budget inside cards that its runner held. Its group is Exclusive,
	// but it may have had neighbours.
	Pooled bool `json:"pooled,omitempty"`

	Host   string `json:"host,omitempty"`
	Driver string `json:"driver,omitempty"`
	// JobCards is how many cards the job had. The run saw them all if that is len(Cards).
	JobCards int    `json:"job_cards"`
	Cards    []Card `json:"cards"` // those the test could see, in the order it saw them

	Method   Method `json:"method"`
	Distrust string `json:"distrust,omitempty"`
	// Coarse says that the samples may have missed the peak, which is then only a lower bound: it may
	// raise a budget, and must never lower one.
	Coarse bool `json:"coarse,omitempty"`
	// Filtered says that only some of the test's cases were selected, so its figures are lower bounds too.
	Filtered bool `json:"filtered,omitempty"`
	// Escaped lists the UUIDs of cards that the test used although it was not given them. Its
	// method is then Unmeasured.
	Escaped []string `json:"escaped,omitempty"`
	// LeftoverMiB is the most memory that it met on a card with no neighbour to account for it:
	// that of ended tests, freed late, or of programs outside gpuci.
	LeftoverMiB int64 `json:"leftover_mib,omitempty"`
	// Neighbours names the tests that held one of its cards while it ran, up to a limit.
	Neighbours []string `json:"neighbours,omitempty"`

	Start         time.Time `json:"start"` // when the test began, after its wait
	WaitSeconds   float64   `json:"wait_seconds"`
	Seconds       float64   `json:"seconds"`
	CPUSeconds    float64   `json:"cpu_seconds"`     // user and system, over the process tree
	HostMemoryMiB int64     `json:"host_memory_mib"` // peak resident memory of the process tree

	Passed      bool   `json:"passed"`
	Skipped     bool   `json:"skipped,omitempty"` // set by whoever can tell: says nothing of the test's size
	ExitCode    int    `json:"exit_code"`         // 128 plus the signal's number after a signal
	Signal      string `json:"signal,omitempty"`  // such as SIGKILL
	TimedOut    bool   `json:"timed_out,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"`   // stopped from outside: says nothing of the test
	OutOfMemory string `json:"out_of_memory,omitempty"` // for a failed run, the evidence of exhaustion
	Retried     bool   `json:"retried,omitempty"`       // another attempt followed, and gives the verdict
	// MachineFault is how a card or the driver failed during the run, which is then Interrupted too.
	MachineFault string `json:"machine_fault,omitempty"`
	Leaked       int    `json:"leaked,omitempty"` // processes that it left behind
}

// Card is what a run did on one card.
type Card struct {
	inventory.Card
	// BudgetMiB is set if the test's cards had different budgets.
	BudgetMiB int64 `json:"budget_mib,omitempty"`

	// Touched is whether the test was seen on the card. False is certain only if PeakMiB is set.
	Touched bool   `json:"touched"`
	PeakMiB *int64 `json:"peak_mib,omitempty"`
	// UnseenMiB is how far the card's memory rose between two process lists without showing in
	// either. The test or a neighbour did that, so the true peak may be that much higher.
	UnseenMiB int64 `json:"unseen_mib,omitempty"`
	// Utilization is absent unless the test had the card to itself and the driver reports it.
	Utilization *Utilization `json:"utilization,omitempty"`
}

// Utilization holds percentages of time: that a kernel ran, and that memory was read or written.
type Utilization struct {
	GPUPeak    int `json:"gpu_peak"`
	GPUMean    int `json:"gpu_mean"`
	MemoryPeak int `json:"memory_peak"`
	MemoryMean int `json:"memory_mean"`
}

// PeakMiB returns the largest peak on any one card, and whether it can be trusted.
func (r *Record) PeakMiB() (peak int64, known bool) {
	for _, card := range r.Cards {
		if card.PeakMiB == nil {
			return 0, false
		}
		peak = max(peak, *card.PeakMiB)
	}
	return peak, r.Method != Unmeasured && len(r.Cards) > 0
}

// CardsTouched counts the cards that the test was seen on.
func (r *Record) CardsTouched() int {
	count := 0
	for _, card := range r.Cards {
		if card.Touched {
			count++
		}
	}
	return count
}

// Crowded reports whether the run had less than its cards to itself, so that a failure may not be
// the test's own.
func (r *Record) Crowded() bool { return len(r.Neighbours) > 0 || r.LeftoverMiB > 0 }

// Overran reports whether a shared test was seen above its budget.
func (r *Record) Overran() bool {
	_, _, overran := r.Overrun()
	return overran
}

// Overrun returns the peak and the budget of the card on which a shared test was furthest above it.
func (r *Record) Overrun() (peakMiB, budgetMiB int64, overran bool) {
	if _, known := r.PeakMiB(); r.Group != Shared || !known {
		return 0, 0, false
	}
	for _, card := range r.Cards {
		if budget := cmp.Or(card.BudgetMiB, r.BudgetMiB); *card.PeakMiB-budget > peakMiB-budgetMiB {
			peakMiB, budgetMiB = *card.PeakMiB, budget
		}
	}
	return peakMiB, budgetMiB, peakMiB > budgetMiB
}
