package report

import (
	"fmt"
	"math"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
)

// Estimate puts a wall time between the slowest and the fastest way to run the same tests.
type Estimate struct {
	SerialSeconds     float64 `json:"one_at_a_time_seconds"`
	LowerBoundSeconds float64 `json:"lower_bound_seconds"`
	Limits            []Limit `json:"limits"` // The highest first: that one is the lower bound.
}

// Limit is a time that no order of the tests can beat, because of one resource.
type Limit struct {
	Resource schedule.Resource `json:"resource"`
	Seconds  float64           `json:"seconds"`
	Subject  string            `json:"subject,omitempty"` // The test or lock, where there is one.
}

// NewEstimate works out the estimate for tasks; name gives the name of one.
func NewEstimate(tasks []schedule.Task, machine schedule.Machine, name func(task int) string) Estimate {
	e := Estimate{Limits: []Limit{}}
	for i := range tasks {
		e.SerialSeconds += tasks[i].Seconds
	}
	e.SerialSeconds = Round(e.SerialSeconds)
	for _, bound := range schedule.Bounds(tasks, machine) {
		limit := Limit{bound.Resource, Round(bound.Seconds), bound.Lock}
		if bound.Resource == schedule.LongestChain {
			limit.Subject = name(bound.Task)
		}
		if limit.Seconds > 0 {
			e.Limits = append(e.Limits, limit)
			e.LowerBoundSeconds = max(e.LowerBoundSeconds, limit.Seconds)
		}
	}
	return e
}

// Round keeps the milliseconds of a number of seconds.
func Round(seconds float64) float64 { return math.Round(seconds*1000) / 1000 }

var limitWords = map[schedule.Resource]struct{ cause, remedy string }{
	schedule.LongestChain: {"the longest test or chain", "split it or make it faster"},
	schedule.GPUMemory:    {"GPU memory", "more or larger cards, or smaller budgets, would help"},
	schedule.WholeCards:   {"tests that take most or all of a card", "more cards, or fewer exclusive tests, would help"},
	schedule.GPUTime:      {"GPU utilisation", "more or faster cards would help"},
	schedule.JobSlots:     {"job slots", "raise --jobs, or mark fewer tests RUN_SERIAL"},
	schedule.CPUTime:      {"CPU time", "more cores would help"},
	schedule.HostMemory:   {"host memory", "more memory would help"},
	schedule.Lock:         {"a resource lock", "its holders run one at a time"},
}

// Cause names what sets the limit.
func (l Limit) Cause() string {
	cause := string(l.Resource)
	if words, known := limitWords[l.Resource]; known {
		cause = words.cause
	}
	if l.Subject != "" {
		return fmt.Sprintf("%s (%s)", cause, phrase.Printable(l.Subject))
	}
	return cause
}

// diagnosis says what limits a run that took this long.
func (e *Estimate) diagnosis(seconds float64) string {
	if len(e.Limits) == 0 {
		return ""
	}
	limit := e.Limits[0]
	text := fmt.Sprintf("Limited by %s: %s.", limit.Cause(), limitWords[limit.Resource].remedy)
	if slack := seconds - limit.Seconds; slack > max(0.25*seconds, 1) {
		text += fmt.Sprintf(" Another %s went to the order of the tests, to waiting or to work between them.", formatSeconds(slack))
	}
	return text
}
