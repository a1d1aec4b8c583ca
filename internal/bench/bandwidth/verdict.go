package bandwidth

import (
	"slices"

	"github.com/gpuci/gpuci/internal/exit"
)

// Verdict is the answer for a figure, a card or the machine. It is empty for a figure that no gate
// applies to.
type Verdict string

// The verdicts.
const (
	Healthy      Verdict = "healthy"
	Inconclusive Verdict = "inconclusive"
	Slow         Verdict = "slow"
	Corrupt      Verdict = "corrupt"
)

// Worse returns the graver of two verdicts. A fault that is known outranks an open question.
func (v Verdict) Worse(other Verdict) Verdict {
	if other.gravity() > v.gravity() {
		return other
	}
	return v
}

func (v Verdict) gravity() int {
	return slices.Index([]Verdict{Healthy, Inconclusive, Slow, Corrupt}, v)
}

// ExitStatus returns the bench's exit status for the machine's verdict.
func (v Verdict) ExitStatus() int {
	switch v {
	case Healthy:
		return exit.OK
	case Slow:
		return exit.No
	case Corrupt:
		return exit.Corrupt
	default:
		return exit.NoAnswer
	}
}
