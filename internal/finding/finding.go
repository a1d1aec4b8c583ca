// Package finding describes what a check found wrong with a job or a machine.
//
// Each finding has a code. Codes never change their meaning, because scripts
// match on them and users silence findings by them.
package finding

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Severity says whether a finding stops the job.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // the job is certain to fail or hang
	Warning Severity = "warning" // the job is likely to fail, or runs slowly or not as meant
)

// Finding is one mistake. It quotes no variable but the ones it is about.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     Code     `json:"code"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
	// Variable is the environment variable at fault, if there is one.
	Variable string `json:"variable,omitempty"`
	// Sources are the dumps of the processes concerned.
	Sources []string `json:"sources,omitempty"`
	// GPUs are the indices of the cards concerned.
	GPUs []int `json:"gpus,omitempty"`

	silenced bool
}

// List is the findings of one run. Its methods leave out those that Silence has
// marked, which only Silenced returns.
type List []Finding

// Count returns the number of findings of a severity.
func (l List) Count(severity Severity) int {
	count := 0
	for _, f := range l {
		if f.Severity == severity && !f.silenced {
			count++
		}
	}
	return count
}

// Fails reports whether there is an error or, if strict, any finding.
func (l List) Fails(strict bool) bool {
	return l.Count(Error) > 0 || strict && l.Count(Warning) > 0
}

// Sorted returns the findings with the errors first. It never returns nil.
func (l List) Sorted() List { return l.sorted(false) }

// Silenced is like Sorted, for the findings that the user has silenced.
func (l List) Silenced() List { return l.sorted(true) }

func (l List) sorted(silenced bool) List {
	sorted := slices.DeleteFunc(append(List{}, l...), func(f Finding) bool { return f.silenced != silenced })
	slices.SortStableFunc(sorted, func(a, b Finding) int { return strings.Compare(string(a.Severity), string(b.Severity)) })
	return sorted
}

// shown is how many runs of numbers a message lists before it counts the rest.
const shown = 8

// Numbers writes distinct numbers briefly, in ascending order, as "0-3, 8, 12".
func Numbers(numbers []int) string {
	sorted := slices.Sorted(slices.Values(numbers))
	var runs []string
	for i := 0; i < len(sorted); i++ {
		if len(runs) == shown {
			return fmt.Sprintf("%s and %d more", strings.Join(runs, ", "), len(sorted)-i)
		}
		run, start := strconv.Itoa(sorted[i]), i
		for i+1 < len(sorted) && sorted[i+1] == sorted[i]+1 {
			i++
		}
		if i > start {
			run += "-" + strconv.Itoa(sorted[i])
		}
		runs = append(runs, run)
	}
	return strings.Join(runs, ", ")
}
