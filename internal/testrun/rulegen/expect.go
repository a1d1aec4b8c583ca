package rulegen

import (
	"math"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// The smallest steps of Policy.Steps. Each further step is twice the one before.
const (
	leastCPUStep     = 1.0 / 32
	leastSecondsStep = 1
)

// Expect adds the figures that schedulers plan with to a rule.
func Expect(rule rules.Rule, test profile.Test) rules.Rule {
	return decision{test: test}.withExpectations(rule)
}

func (d decision) withExpectations(rule rules.Rule) rules.Rule {
	test, previous := d.test, d.previous
	var cpus float64
	if test.Seconds > 0 {
		cpus = math.Ceil(100*min(test.CPUSeconds/test.Seconds, rules.MaxCPUs)) / 100
	}
	if d.policy.Steps {
		rule.Seconds = min(stickyStep(previous.Seconds, test.Seconds, leastSecondsStep), rules.MaxSeconds)
		rule.CPUs = min(stickyStep(previous.CPUs, cpus, leastCPUStep), rules.MaxCPUs)
		return rule
	}
	peak, _ := test.Peak()
	rule.PeakMiB = peak
	// An exclusive test's peak chooses its card, so the old figure is kept only if it is not too low.
	if previous.SameBinding(rule) && (previous.PeakMiB >= peak || rule.Group == rules.Shared) {
		rule.PeakMiB = keepNear(previous.PeakMiB, peak, StepMiB)
	}
	rule.Seconds = keepNear(previous.Seconds, test.Seconds, 0.02)
	rule.CPUs = keepNear(previous.CPUs, cpus, 0.05)
	rule.HostMemoryMiB = keepNear(previous.HostMemoryMiB, test.HostMemoryMiB, 8)
	if test.Utilization != nil {
		rule.GPUPercent = keepNear(previous.GPUPercent, test.Utilization.GPUMean, 5)
	}
	return rule
}

// keepNear returns the old figure if the new one is within a tenth of it, or within slack.
func keepNear[T int | int64 | float64](old, fresh, slack T) T {
	if old > 0 && fresh > 0 && max(old, fresh)-min(old, fresh) <= max(slack, old/10) {
		return old
	}
	return fresh
}

// stickyStep rounds a figure to the nearest of least, twice that, and so on. The old step is kept
// while the figure is within a factor of two of it. An unknown figure, 0, stays so.
func stickyStep(old, figure, least float64) float64 {
	if figure == 0 {
		return 0
	}
	if figure = max(figure, least); figure > old/2 && figure < old*2 {
		return old
	}
	return least * math.Exp2(math.Round(math.Log2(figure/least)))
}
