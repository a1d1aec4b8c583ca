package report

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// mostOutputs is how many failures have their output in the page, which keeps it small when a
// whole suite fails.
const mostOutputs = 100

//go:embed page.html page.css page.js
var pageFiles embed.FS

// page is what page.html shows. The page is complete without its script, which adds sorting,
// filtering and zoom.
type page struct {
	Title, Source, Machine string
	Bad                    bool
	Figures                []figure
	Diagnosis              string
	Limits                 []limitBar
	Warnings               []string
	Seconds                float64
	Ticks                  []tick
	Lanes                  []lane
	Rows                   []row
}

type figure struct{ Value, Label string }

type limitBar struct {
	Cause, Time string
	Width       template.CSS
}

type row struct {
	ID                                                  int
	Name, Verdict, Class, Group, Cards, Remarks, Output string
	Start, Wait, Seconds, Budget, Peak                  string // Plain numbers, or empty.
	Used                                                template.CSS
}

// HTML renders the run as one page that loads nothing else.
func (r *Run) HTML() ([]byte, error) {
	p := &page{Title: r.tally(), Source: r.Source, Warnings: slices.Concat(r.MachineFaults, r.Warnings)}
	p.Bad = len(r.Failures())+len(r.MachineFaults) > 0 || r.Stopped != ""
	if r.Stopped != "" {
		p.Warnings = append([]string{"Stopped early: " + r.Stopped}, p.Warnings...)
	}
	var attempts []attempt
	var waited float64
	retries, overruns, outputs := 0, 0, 0
	for i := range r.Tests {
		test := &r.Tests[i]
		entry := row{ID: i, Name: test.Name, Verdict: string(test.Verdict), Class: verdictClass(test.Verdict)}
		entry.Remarks = strings.TrimPrefix(strings.Join(append([]string{test.Reason}, test.remarks()...), "; "), "; ")
		if test.Verdict.Failure() && outputs < mostOutputs {
			entry.Output, outputs = uncolored(test.output()), outputs+1
		}
		first := len(attempts)
		for j := range test.Records {
			measured := &test.Records[j]
			attempts = append(attempts, r.attemptOf(i, measured))
			waited, retries, overruns = waited+measured.WaitSeconds, retries+oneIf(measured.Retried), overruns+oneIf(measured.Overran())
		}
		entry.describe(attempts[first:], r.Machine.Cards)
		p.Rows = append(p.Rows, entry)
	}
	slices.SortStableFunc(p.Rows, func(a, b row) int { return b.urgency() - a.urgency() })
	p.Figures = append(r.figures(r.Seconds, "wall time"),
		figure{formatSeconds(waited), "waiting for room, in all"},
		figure{strconv.Itoa(retries), "run again"},
		figure{strconv.Itoa(overruns), "over budget"})
	return p.render(attempts, r.Machine, &r.Estimate, r.Seconds)
}

// HTML renders the predicted run as one page that loads nothing else.
func (p *Prediction) HTML() ([]byte, error) {
	out := &page{Title: "Dry run of " + phrase.Plural(len(p.Tests), "test"), Source: p.Source, Warnings: p.Warnings}
	attempts := make([]attempt, len(p.Tests))
	for i, test := range p.Tests {
		attempts[i] = attempt{row: i, name: test.Name, group: test.Group, start: test.StartSeconds, seconds: test.Seconds, budgetMiB: test.BudgetMiB}
		for _, card := range test.Cards {
			use := cardUse{card: card}
			if test.PeakMiB > 0 {
				use.peakMiB = &test.PeakMiB
			}
			attempts[i].cards = append(attempts[i].cards, use)
		}
		entry := row{ID: i, Name: test.Name, Verdict: "planned"}
		entry.describe(attempts[i:i+1], p.Machine.Cards)
		out.Rows = append(out.Rows, entry)
	}
	out.Figures = p.allFigures()
	return out.render(attempts, p.Machine, &p.Estimate, p.Seconds)
}

func (e *Estimate) figures(seconds float64, label string) []figure {
	return []figure{
		{formatSeconds(seconds), label},
		{formatSeconds(e.SerialSeconds), "one at a time"},
		{formatSeconds(e.LowerBoundSeconds), "lower bound"},
	}
}

func (p *page) render(attempts []attempt, machine Machine, estimate *Estimate, seconds float64) ([]byte, error) {
	seconds = max(seconds, 0.001)
	p.Machine, p.Diagnosis = machine.String(), estimate.diagnosis(seconds)
	p.Seconds, p.Ticks, p.Lanes = seconds, ticks(seconds), lanes(attempts, machine.Cards, seconds)
	for _, limit := range estimate.Limits {
		p.Limits = append(p.Limits, limitBar{limit.Cause(), formatSeconds(limit.Seconds), css("width:%s%%", min(limit.Seconds/seconds, 1))})
	}
	layout, err := template.ParseFS(pageFiles, "page.html", "page.css", "page.js")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = layout.Execute(&out, p)
	return bytes.ToValidUTF8(out.Bytes(), []byte("\ufffd")), err
}

func (r *Run) attemptOf(test int, measured *record.Record) attempt {
	a := attempt{
		row: test, name: r.Tests[test].Name, group: measured.Group, budgetMiB: measured.BudgetMiB,
		start: measured.Start.Sub(r.Start).Seconds(), seconds: measured.Seconds, wait: measured.WaitSeconds,
		remarks: remarksOn(measured), pooled: measured.Pooled,
	}
	if a.pooled {
		a.group = record.Shared
	}
	switch {
	case measured.Retried:
		a.marks = append(a.marks, "retried")
	case r.Tests[test].failedIn(measured):
		a.marks = append(a.marks, "failed")
	}
	if measured.Overran() {
		a.marks = append(a.marks, "over")
	}
	for _, card := range measured.Cards {
		at := slices.IndexFunc(r.Machine.Cards, func(c inventory.Card) bool { return c.UUID == card.UUID })
		if at >= 0 && measured.Group != record.CPU && (card.Touched || !a.pooled) {
			a.cards = append(a.cards, cardUse{at, card.PeakMiB, card.BudgetMiB})
		}
	}
	return a
}

// failedIn reports whether an attempt made its test fail. A failed test may also have shards and
// repeats that passed. If all of them did, the suite judged otherwise, and they all count.
func (r *Result) failedIn(attempt *record.Record) bool {
	failed := func(other record.Record) bool { return !other.Passed && !other.Retried }
	return r.Verdict.Failure() && (failed(*attempt) || !slices.ContainsFunc(r.Records, failed))
}

// describe fills in the figures of a test: its first budget, against the highest peak of any attempt.
func (r *row) describe(attempts []attempt, cards []inventory.Card) {
	if len(attempts) == 0 {
		return
	}
	first := attempts[0]
	var wait, seconds float64
	var indices []string
	peak := int64(-1)
	for _, a := range attempts {
		wait, seconds, indices = wait+a.wait, seconds+a.seconds, nil
		for _, use := range a.cards {
			indices = append(indices, strconv.Itoa(cards[use.card].Index))
			peak = max(peak, *cmp.Or(use.peakMiB, &peak))
		}
	}
	r.Group, r.Cards = string(first.group), strings.Join(indices, " ")
	r.Start, r.Wait, r.Seconds = fmt.Sprintf("%.2f", first.start), fmt.Sprintf("%.2f", wait), fmt.Sprintf("%.2f", seconds)
	if first.budgetMiB > 0 {
		r.Budget = strconv.FormatInt(first.budgetMiB, 10)
	}
	if peak >= 0 {
		r.Peak = strconv.FormatInt(peak, 10)
	}
	if first.budgetMiB > 0 && peak >= 0 {
		r.Used = css("--used:%s%%", min(float64(peak)/float64(first.budgetMiB), 1))
	}
}

// urgency puts failures at the top of the table, and then tests with remarks.
func (r *row) urgency() int { return oneIf(r.Class == "bad") + oneIf(r.Class != "" && r.Remarks != "") }

func verdictClass(verdict suite.Verdict) string {
	switch {
	case verdict == suite.Passed:
		return "good"
	case verdict.Failure() || verdict == suite.Errored:
		return "bad"
	}
	return ""
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
