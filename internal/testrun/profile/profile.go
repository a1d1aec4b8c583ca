// Package profile defines gpu_profile.json: what was measured of each test.
//
// A test's entry holds a summary and the recent runs behind it. Readers use the summary alone, so
// an entry written by hand needs no runs. A peak that no passing, trusted run supports is
// absent rather than zero, and the entry says why.
package profile

import (
	"maps"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

const kind = "profile"

// Profile is a profile file.
type Profile struct {
	Kind    string          `json:"kind"`
	Tests   map[string]Test `json:"tests"`
	Version int             `json:"version"`
}

// Test is one test's entry.
type Test struct {
	Machine

	// PeakMiB is the largest peak on any one card over Runs. Unknown says why it is absent.
	PeakMiB *int64 `json:"peak_memory_mib,omitempty"`
	Unknown string `json:"unknown,omitempty"`
	GPUs    int    `json:"gpus"` // the most cards that a run touched, or MinGPUs
	// MinGPUs is set for a test that must see more cards than it touches.
	MinGPUs int `json:"min_gpus,omitempty"`
	// CardsMiB is the peak on each card, in the order in which the test saw them. It is absent if
	// the test used only its first card, or if the runs do not say.
	CardsMiB []int64 `json:"cards_mib,omitempty"`
	// Failure is a failure that casts doubt on the test's needs, until it has passed a few times.
	Failure string `json:"failure,omitempty"`

	Seconds       float64             `json:"seconds,omitempty"`         // the median
	CPUSeconds    float64             `json:"cpu_seconds,omitempty"`     // the median
	HostMemoryMiB int64               `json:"host_memory_mib,omitempty"` // the largest
	Utilization   *record.Utilization `json:"utilization,omitempty"`     // median means, largest peaks

	// Shards holds a summary of each shard of a Bazel test, once all of them have run.
	Shards []Test `json:"shards,omitempty"`

	Runs []Run `json:"runs,omitempty"` // oldest first
}

// Machine says where and how a test's latest trusted run was measured.
type Machine struct {
	Card          string        `json:"card,omitempty"`
	CardMemoryMiB int64         `json:"card_memory_mib,omitempty"`
	Driver        string        `json:"driver,omitempty"`
	Method        record.Method `json:"method,omitempty"`
}

// Run is what a profile keeps of one record. Start and Shard identify it.
type Run struct {
	Start time.Time `json:"start,omitzero"`
	// Placed stands in for Start when runs are put in order, if the run's clock seemed wrong.
	Placed time.Time `json:"placed,omitzero"`
	Shard  int       `json:"shard,omitempty"`
	Shards int       `json:"shards,omitempty"` // how many shards the test had

	PeakMiB  *int64  `json:"peak_memory_mib,omitempty"`
	Unknown  string  `json:"unknown,omitempty"`
	GPUs     int     `json:"gpus"`
	Failure  string  `json:"failure,omitempty"`
	CardsMiB []int64 `json:"cards_mib,omitempty"` // as in Test
	// ByProcess marks a peak from the driver's list of processes, which leaves out managed memory.
	ByProcess bool `json:"by_process,omitempty"`
	// Coarse marks a run whose samples may have missed the peak, and Filtered one that may have left
	// out some of the test's cases. Either can raise the test's peak, but never lowers it.
	Coarse   bool `json:"coarse,omitempty"`
	Filtered bool `json:"filtered,omitempty"`
	// Escaped marks a run that used a card which it was not given.
	Escaped bool `json:"escaped,omitempty"`
	// Narrowed marks a failure while some of the job's cards were hidden from the test.
	Narrowed bool `json:"narrowed,omitempty"`
	// Retried marks a failure after which another attempt gave the verdict.
	Retried bool `json:"retried,omitempty"`
	// Outgrown marks a skip which may mean that the test now needs more cards than it is given.
	Outgrown bool `json:"outgrown,omitempty"`

	Seconds       float64             `json:"seconds,omitempty"`
	CPUSeconds    float64             `json:"cpu_seconds,omitempty"`
	HostMemoryMiB int64               `json:"host_memory_mib,omitempty"`
	Utilization   *record.Utilization `json:"utilization,omitempty"`
}

// New returns a profile with no tests.
func New() *Profile {
	return &Profile{Kind: kind, Tests: map[string]Test{}, Version: document.Version}
}

// Names returns the tests' names in order.
func (p *Profile) Names() []string {
	return slices.Sorted(maps.Keys(p.Tests))
}

// Peak returns the test's peak, and whether it is known.
func (t Test) Peak() (mib int64, known bool) {
	if t.PeakMiB == nil {
		return 0, false
	}
	return *t.PeakMiB, true
}

// complete reports whether the run shows all that the test needs: a failed one may have stopped
// short of its peak.
func (r Run) complete() bool {
	return r.PeakMiB != nil && r.Failure == ""
}

// when returns the run's place in time.
func (r Run) when() time.Time {
	if r.Placed.IsZero() {
		return r.Start
	}
	return r.Placed
}

// HasEscaped reports whether the test has lately used a card that it was not given.
func (t Test) HasEscaped() bool { return t.Unknown == escaped }
