package bandwidth

import (
	"slices"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/finding"
)

// Verdict is the answer for a figure, a card or the machine. It is empty for a figure that no gate
// applies to.
type Verdict string

// The verdicts.
const (
	Healthy      Verdict = "healthy"
	Inconclusive Verdict = "inconclusive"
	Unhealthy    Verdict = "unhealthy" // a fault other than a low rate or wrong data
	Slow         Verdict = "slow"
	Corrupt      Verdict = "corrupt"
)

// VerdictOf returns the gravest verdict that the findings lead to. Silenced ones do not count, and
// warnings count only if strict. If CUDA does not start, the verdict is Inconclusive whatever else is wrong.
func VerdictOf(findings finding.List, strict bool) Verdict {
	verdict := Healthy
	for _, f := range findings.Sorted() {
		if f.Code == finding.CUDAStart {
			return Inconclusive
		}
		if f.Severity == finding.Error {
			verdict = verdict.Worse(verdictOfCode(f.Code))
		} else if strict {
			verdict = verdict.Worse(Unhealthy)
		}
	}
	return verdict
}

// verdictOfCode returns the verdict that an error leads to.
func verdictOfCode(code finding.Code) Verdict {
	switch code {
	case finding.WrongData:
		return Corrupt
	case finding.SlowMemory, finding.SlowLink:
		return Slow
	case finding.NoDriver, finding.CUDAStart, finding.GPULost, finding.NotMeasured, finding.UnclearRate, finding.PeerCopyHang:
		return Inconclusive
	}
	return Unhealthy
}

// Worse returns the graver of two verdicts. A fault that is known outranks an open question.
func (v Verdict) Worse(other Verdict) Verdict {
	if other.severity() > v.severity() {
		return other
	}
	return v
}

func (v Verdict) severity() int {
	return slices.Index([]Verdict{Healthy, Inconclusive, Unhealthy, Slow, Corrupt}, v)
}

// ExitStatus returns the exit status for the machine's verdict.
func (v Verdict) ExitStatus() int {
	switch v {
	case Healthy:
		return exit.OK
	case Unhealthy, Slow:
		return exit.No
	case Corrupt:
		return exit.Corrupt
	default:
		return exit.NoAnswer
	}
}
