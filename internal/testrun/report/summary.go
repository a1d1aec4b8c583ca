package report

import (
	"fmt"
	"strings"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// verdicts lists every verdict, with its words in a count and its tag in a line of progress.
var verdicts = []struct {
	suite.Verdict
	words, tag string
}{
	{suite.Passed, "passed", "PASS"},
	{suite.Failed, "failed", "FAIL"},
	{suite.TimedOut, "timed out", "TIMEOUT"},
	{suite.NotRun, "not run", "NOT RUN"},
	{suite.Errored, "hit by a machine fault", "ERROR"},
	{suite.Skipped, "skipped", "SKIP"},
	{suite.Disabled, "disabled", "DISABLED"},
	{suite.Canceled, "canceled", "CANCELED"},
}

func tagOf(verdict suite.Verdict) string {
	for _, v := range verdicts {
		if v.Verdict == verdict {
			return v.tag
		}
	}
	return string(verdict)
}

// tally is such as "7 passed, 0 failed, 1 skipped".
func (r *Run) tally() string {
	var parts []string
	for _, v := range verdicts {
		if count := r.Count(v.Verdict); count > 0 || v.Verdict == suite.Passed || v.Verdict == suite.Failed {
			parts = append(parts, fmt.Sprintf("%d %s", count, v.words))
		}
	}
	return strings.Join(parts, ", ")
}

// Summary is the text that closes a run.
func (r *Run) Summary() string {
	var out strings.Builder
	for _, test := range r.Failures() {
		fmt.Fprintf(&out, "%-8s %s: %s\n", tagOf(test.Verdict), phrase.Printable(test.Name), phrase.Printable(test.Reason))
	}
	if r.Stopped != "" {
		fmt.Fprintf(&out, "Stopped early: %s.\n", phrase.Printable(r.Stopped))
	}
	fmt.Fprintf(&out, "%s in %s on %s\n", r.tally(), formatSeconds(r.Seconds), r.Machine)
	if r.Stopped == "" && len(r.Limits) > 0 {
		fmt.Fprintf(&out, "One at a time: %s. Lower bound: %s. %s\n",
			formatSeconds(r.SerialSeconds), formatSeconds(r.LowerBoundSeconds), r.diagnosis(r.Seconds))
	}
	return out.String()
}

// Summary is the text of a dry run.
func (p *Prediction) Summary() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s on %s\n", phrase.Plural(len(p.Tests), "test"), p.Machine)
	for _, f := range p.allFigures() {
		fmt.Fprintf(&out, "  %-29s %9s\n", f.Label, f.Value)
	}
	if diagnosis := p.diagnosis(p.Seconds); diagnosis != "" {
		fmt.Fprintln(&out, diagnosis)
	}
	return out.String()
}

func (p *Prediction) allFigures() []figure {
	figures := p.figures(p.Seconds, "predicted")
	for _, alternative := range p.Alternatives {
		figures = append(figures, figure{formatSeconds(alternative.Seconds), "with " + alternative.Change})
	}
	return figures
}
