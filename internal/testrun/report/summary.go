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
		if v.Verdict == suite.Passed {
			parts[0] += r.passesOfNote()
		}
	}
	return strings.Join(parts, ", ")
}

// passesOfNote is such as " (2 only alone, 1 flaky)", or "".
func (r *Run) passesOfNote() string {
	alone, flaky := 0, 0
	for i := range r.Tests {
		if test := &r.Tests[i]; test.Verdict == suite.Passed {
			alone, flaky = alone+oneIf(test.Confirmation == PassedAlone), flaky+oneIf(test.Flaky)
		}
	}
	var parts []string
	if alone > 0 {
		parts = append(parts, fmt.Sprintf("%d only alone", alone))
	}
	if flaky > 0 {
		parts = append(parts, fmt.Sprintf("%d flaky", flaky))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// listTests names the tests that passed only at a later attempt, and then those that failed.
func (r *Run) listTests(out *strings.Builder) {
	line := func(tag string, test *Result, text string) {
		fmt.Fprintf(out, "%-8s %s: %s\n", tag, phrase.Printable(test.Name), phrase.Printable(text))
	}
	for i := range r.Tests {
		switch test := &r.Tests[i]; {
		case test.Verdict != suite.Passed:
		case test.Confirmation == PassedAlone:
			line("ALONE", test, test.note())
		case test.Flaky:
			line("FLAKY", test, "an earlier attempt "+test.EarlierFailure)
		}
	}
	unconfirmed := 0
	for _, test := range r.Failures() {
		line(tagOf(test.Verdict), test, test.explanation())
		unconfirmed += oneIf(test.Confirmation == Unconfirmed)
	}
	if unconfirmed > 0 {
		fmt.Fprintf(out, "Not confirmed alone: %s. So many failed alone too that the build looks broken; --confirm-limit raises that limit.\n",
			phrase.Plural(unconfirmed, "failure"))
	}
}

// explanation is the reason for the verdict, with the note on how it came about.
func (r *Result) explanation() string {
	if note := r.note(); note != "" && r.Reason != "" {
		return r.Reason + " (" + note + ")"
	}
	return r.Reason + r.note()
}

// Summary is the text that closes a run.
func (r *Run) Summary() string {
	var out strings.Builder
	r.listTests(&out)
	for _, fault := range r.MachineFaults {
		fmt.Fprintf(&out, "Machine fault: %s.\n", phrase.Printable(fault))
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
