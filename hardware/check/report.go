package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/exit"
)

type outcome string

const (
	passed     outcome = "passed"
	skipped    outcome = "skipped" // the machine lacks what the step is about
	failed     outcome = "FAILED"
	incomplete outcome = "INCOMPLETE"
	notRun     outcome = "NOT RUN"
)

// section is a step's part of the report.
type section struct {
	name, title string
	outcome     outcome
	took        time.Duration
	headline    string // the main result, in a line
	problems    []string
	page
}

func (s *section) fail(format string, args ...any) {
	s.outcome = failed
	s.problem(format, args...)
}

func (s *section) markIncomplete(format string, args ...any) {
	if s.outcome != failed {
		s.outcome = incomplete
	}
	s.problem(format, args...)
}

func (s *section) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.problems, text) {
		s.problems = append(s.problems, text)
	}
}

// Report is what the check has found.
type Report struct {
	start    time.Time
	took     time.Duration
	short    bool
	cards    []card
	sections []*section
}

// Status returns the exit status.
func (r *Report) Status() int {
	has := func(outcomes ...outcome) bool {
		return slices.ContainsFunc(r.sections, func(s *section) bool { return slices.Contains(outcomes, s.outcome) })
	}
	switch {
	case len(r.cards) > 0 && has(failed):
		return exit.No
	case len(r.cards) == 0 || has(incomplete, notRun):
		return exit.NoAnswer
	}
	return exit.OK
}

// Summary is the report's first part: a line for each step, and every problem.
func (r *Report) Summary() string {
	var p page
	var names []string
	for _, c := range r.cards {
		names = append(names, c.Name)
	}
	p.heading("#", "gpuci hardware check on "+cmp.Or(strings.Join(slices.Compact(names), ", "), "no known card"))
	p.paragraph("gpuci %s, %s, %.0f s.", exit.Version, r.start.UTC().Format("2006-01-02 15:04 MST"), r.took.Seconds())
	if r.short {
		p.paragraph("This is the short form. Its samples are too few to quote.")
	}
	rows := [][]string{{"Step", "Outcome", "Seconds", "Result"}}
	var problems []string
	for _, s := range r.sections {
		rows = append(rows, []string{s.name, string(s.outcome), fmt.Sprintf("%.0f", s.took.Seconds()), s.headline})
		for _, problem := range s.problems {
			problems = append(problems, s.name+": "+problem)
		}
	}
	p.table(rows)
	p.list(problems)
	return p.text.String()
}

func (r *Report) markdown() []byte {
	var p page
	p.text.WriteString(r.Summary())
	for _, s := range r.sections {
		if s.text.Len() > 0 {
			p.heading("##", s.title)
			p.text.WriteString(s.text.String())
		}
	}
	return []byte(strings.TrimSuffix(p.text.String(), "\n"))
}
