// Package finding is the vocabulary in which the topology checker names a
// job's mistakes. Codes are stable: scripts match on them.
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
	Error   Severity = "error"   // the job fails, hangs or computes something else
	Warning Severity = "warning" // it runs, but slowly or probably not as meant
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
}

// List is the findings of one run.
type List []Finding

// Count returns the number of findings of a severity.
func (l List) Count(severity Severity) int {
	count := 0
	for _, f := range l {
		if f.Severity == severity {
			count++
		}
	}
	return count
}

// Fails reports whether there is an error or, if strict, any finding.
func (l List) Fails(strict bool) bool {
	return l.Count(Error) > 0 || strict && len(l) > 0
}

// Sorted returns the findings with the errors first. It never returns nil.
func (l List) Sorted() List {
	sorted := append(List{}, l...)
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
