package view

import (
	"bytes"
	"fmt"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/finding"
)

// shownPerCode is how many findings of one code the text shows.
const shownPerCode = 5

func (s Style) writeFindings(out *bytes.Buffer, findings finding.List, withSources bool) {
	total, shown := map[finding.Code]int{}, map[finding.Code]int{}
	for _, f := range findings {
		total[f.Code]++
	}
	for _, f := range findings.Sorted() {
		if shown[f.Code]++; shown[f.Code] > shownPerCode {
			continue
		}
		colour := yellow
		if f.Severity == finding.Error {
			colour = red
		}
		fmt.Fprintf(out, "\n%s [%s]: %s\n", s.paint(colour, string(f.Severity)), f.Code, phrase.Printable(f.Message))
		if withSources && len(f.Sources) > 0 {
			fmt.Fprintf(out, "  in: %s\n", phrase.Printable(phrase.List(f.Sources)))
		}
		fmt.Fprintf(out, "  fix: %s\n", phrase.Printable(f.Remedy))
		if more := total[f.Code] - shownPerCode; shown[f.Code] == shownPerCode && more > 0 {
			fmt.Fprintf(out, "  (--json lists %d more of this code)\n", more)
		}
	}
	if len(findings) == 0 {
		fmt.Fprintf(out, "\n%s\n", s.paint(green, "No findings."))
		return
	}
	fmt.Fprintf(out, "\n%s, %s.\n", phrase.Plural(findings.Count(finding.Error), "error"), phrase.Plural(findings.Count(finding.Warning), "warning"))
}
