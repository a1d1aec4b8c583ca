// Package rules defines the JSON rules file: each test's group, budget and cards, and the figures
// that a scheduler plans with.
//
// A test that the rules lack is exclusive on all the job's cards. The wrapper links this package,
// so it only reads and looks up; package rulegen makes rules.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// Group says how a test uses the GPUs.
type Group = record.Group

// The groups.
const (
	CPU       = record.CPU
	Shared    = record.Shared
	Exclusive = record.Exclusive
)

// AllGPUs is the count of an exclusive rule that takes every card the job has.
const AllGPUs = 0

// Limits on a rule, far above any machine, that keep arithmetic on rules from overflowing.
const (
	MaxGPUs      = 1024
	MaxMemoryMiB = 1 << 30
	MaxSeconds   = 365 * 24 * 60 * 60
	MaxCPUs      = 10_000
)

// MaxTests is the most tests that a rules file may hold.
const MaxTests = 1_000_000

const kind = "rules"

// Set is a rules file.
type Set struct {
	// CardMemoryMiB is the size of the card that the rules were made for, or 0 if unknown.
	CardMemoryMiB int64           `json:"card_memory_mib,omitempty"`
	Kind          string          `json:"kind"`
	Tests         map[string]Rule `json:"tests"`
	Version       int             `json:"version"`
}

// Rule is what one test needs. The first block of fields is binding: it is what the test is given.
// The second holds estimates that a scheduler plans with, which are 0 where unknown.
type Rule struct {
	Group     Group `json:"group"`
	MemoryMiB int64 `json:"memory_mib"` // the budget on each card; 0 unless shared
	GPUs      int   `json:"gpus"`       // 0 for a cpu test; may be AllGPUs for an exclusive one
	// CardsMiB gives a shared test a budget for each card, in the order in which it sees them.
	// MemoryMiB is the largest of them, so a reader that ignores this field is safe.
	CardsMiB []int64 `json:"cards_mib,omitempty"`
	// Shards gives each shard of a Bazel test a rule of its own. The outer rule suits any of them.
	Shards []Rule `json:"shards,omitempty"`

	Reason        string  `json:"reason,omitempty"`
	PeakMiB       int64   `json:"peak_memory_mib,omitempty"`
	Seconds       float64 `json:"seconds,omitempty"`
	CPUs          float64 `json:"cpus,omitempty"` // cores in use, on average
	HostMemoryMiB int64   `json:"host_memory_mib,omitempty"`
	GPUPercent    int     `json:"gpu_percent,omitempty"` // mean utilisation of its busiest card
}

// Unmeasured is the rule of a test that the rules lack.
func Unmeasured() Rule {
	return Rule{Group: Exclusive, GPUs: AllGPUs, Reason: "never measured"}
}

// New returns a set with no rules.
func New() *Set {
	return &Set{Kind: kind, Tests: map[string]Rule{}, Version: document.Version}
}

// Load reads a rules file. Its errors name the file and line.
func Load(path string) (*Set, error) {
	data, err := document.JSON.Read(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, data)
}

// Decode is Load for text that has been read; path is for errors.
func Decode(path string, data []byte) (*Set, error) {
	if _, err := Entries(path, data, MaxTests); err != nil {
		return nil, err
	}
	set := &Set{Kind: kind}
	if err := document.DecodeJSON(path, data, set); err != nil {
		return nil, err
	}
	if set.Kind != kind {
		return nil, document.Errorf(path, document.LineOf(data, "kind"), "this is a %s, not a rules file: make one with gpuci rules --format json", set.Kind)
	}
	if set.Tests == nil {
		return nil, document.Errorf(path, 1, `"tests" is missing: this is not a rules file`)
	}
	if name, err := set.normalize(); err != nil {
		return nil, document.Errorf(path, document.LineOf(data, "tests", name), "test %q: %w", name, err)
	}
	return set, nil
}

// normalize gives a shared rule one card by default. Of the faulty rules, it returns the first in name order.
func (s *Set) normalize() (faulty string, fault error) {
	for name, rule := range s.Tests {
		if rule.Group == Shared && rule.GPUs == 0 {
			rule.GPUs = 1
			s.Tests[name] = rule
		}
		if err := rule.Check(); err != nil && (fault == nil || name < faulty) {
			faulty, fault = name, err
		}
	}
	return faulty, fault
}

// Check reports a rule that cannot be followed.
func (r Rule) Check() error {
	if _, err := record.ParseGroup(string(r.Group)); err != nil {
		return err
	}
	if r.Group == Shared && r.MemoryMiB == 0 {
		return errors.New("a shared test needs a budget in memory_mib")
	}
	return cmp.Or(r.checkCards(), r.checkShards(),
		within("gpus", r.GPUs, MaxGPUs), within("memory_mib", r.MemoryMiB, MaxMemoryMiB),
		within("peak_memory_mib", r.PeakMiB, MaxMemoryMiB), within("host_memory_mib", r.HostMemoryMiB, MaxMemoryMiB),
		within("seconds", r.Seconds, MaxSeconds), within("cpus", r.CPUs, MaxCPUs), within("gpu_percent", r.GPUPercent, 100))
}

func within[T int | int64 | float64](key string, value, most T) error {
	if value < 0 || value > most {
		return fmt.Errorf("%s is %v: it must be from 0 to %d", key, value, int64(most))
	}
	return nil
}

// SameBinding reports whether two rules give a test the same group, cards and budgets.
func (r Rule) SameBinding(other Rule) bool {
	return r.Group == other.Group && r.MemoryMiB == other.MemoryMiB && r.GPUs == other.GPUs &&
		slices.Equal(r.CardsMiB, other.CardsMiB) && slices.EqualFunc(r.Shards, other.Shards, Rule.SameBinding)
}

// Lookup returns a test's rule, or Unmeasured and false. A nil set has no rules. A Bazel label of
// the main repository is found however it is spelled.
func (s *Set) Lookup(name string) (Rule, bool) {
	if s != nil {
		for _, key := range [...]string{name, PlainLabel(name)} {
			if rule, ok := s.Tests[key]; ok {
				return rule, true
			}
		}
	}
	return Unmeasured(), false
}
