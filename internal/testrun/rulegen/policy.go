// Package rulegen turns a profile into rules.
//
// The result depends only on the profile, the policy, the overrides and the rules in force. Rules
// are sticky: one in force is kept while the measurements stay within a band around it, so noise
// changes nothing. The time taken is linear in the number of tests.
package rulegen

import "math"

// The bands within which a rule in force is kept.
const (
	// A budget in force is kept while it covers the peak, and exceeds the fresh budget by no more
	// than BandPercent of it or BandMiB, whichever is larger.
	BandPercent = 25
	BandMiB     = 64
	// BusyBand is how many points past the threshold utilisation must move to change a group.
	BusyBand = 15
	// LargeBand is how many points below LargePercent an exclusive test must fall to be shared.
	LargeBand = 5
)

const (
	// LargePercent is the share of a card above which a peak makes a test exclusive.
	LargePercent = 90
	// StepMiB is what budgets are rounded up to.
	StepMiB = 32
)

// Policy holds the choices that are the user's.
type Policy struct {
	HeadroomPercent float64
	// BusyPercent is the mean GPU utilisation from which a test is exclusive. Above 100, none is.
	BusyPercent int
	// CardMemoryMiB is the card to make rules for. With 0 it is the one in the profile.
	CardMemoryMiB int64
	// Steps rounds durations and cores to a few coarse values, and leaves out the other expectations.
	// It is for Bazel, where any change to a rule runs the test again.
	Steps bool
	// OneBudget gives each test a single budget, for formats that cannot hold one for each card or shard.
	OneBudget bool
}

// DefaultPolicy returns the policy that `gpuci rules` uses with no flags.
func DefaultPolicy() Policy {
	return Policy{HeadroomPercent: 5, BusyPercent: 60}
}

// Budget returns the fresh budget for a peak.
func (p Policy) Budget(peakMiB int64) int64 {
	const whole = 10_000 // hundredths of a percent keep the arithmetic exact
	scaled := peakMiB * (whole + int64(math.Round(p.HeadroomPercent*100)))
	return max(1, (scaled+whole*StepMiB-1)/(whole*StepMiB)) * StepMiB
}

// Ceiling returns the largest budget in force that is kept for a peak.
func (p Policy) Ceiling(peakMiB int64) int64 {
	fresh := p.Budget(peakMiB)
	return fresh + max(fresh*BandPercent/100, BandMiB)
}
