package finding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/phrase"
)

// shownPerCode is how many findings of one code the text shows.
const shownPerCode = 5

// Printer writes findings for people. The zero Printer writes plain text.
type Printer struct {
	Colour  bool
	Sources bool // whether to name the dumps that each finding is about
}

// Text returns each finding with its remedy, and then a line that counts them.
func (p Printer) Text(findings List) string {
	active := findings.Sorted()
	if len(active) == 0 {
		return p.AllWell("No findings.", findings)
	}
	total, shown := map[Code]int{}, map[Code]int{}
	for _, f := range active {
		total[f.Code]++
	}
	var out strings.Builder
	for _, f := range active {
		if shown[f.Code]++; shown[f.Code] > shownPerCode {
			continue
		}
		out.WriteString(p.one(f))
		if more := total[f.Code] - shownPerCode; shown[f.Code] == shownPerCode && more > 0 {
			fmt.Fprintf(&out, "  (--json lists %d more of this code)\n", more)
		}
		out.WriteByte('\n')
	}
	fmt.Fprintf(&out, "%s, %s.%s\n", phrase.Plural(active.Count(Error), "error"), phrase.Plural(active.Count(Warning), "warning"), silencedNote(findings))
	return out.String()
}

// AllWell returns the one line of a check that passed, with a note of what was silenced.
func (p Printer) AllWell(summary string, findings List) string {
	return p.paint("32", summary) + silencedNote(findings) + "\n"
}

func (p Printer) one(f Finding) string {
	colour := map[Severity]string{Error: "1;31", Warning: "1;33"}[f.Severity]
	text := fmt.Sprintf("%s [%s]: %s\n", p.paint(colour, string(f.Severity)), f.Code, phrase.Printable(f.Message))
	if p.Sources && len(f.Sources) > 0 {
		text += "  in: " + phrase.Printable(phrase.List(f.Sources)) + "\n"
	}
	return text + "  fix: " + phrase.Printable(f.Remedy) + "\n"
}

// paint gives text an ANSI attribute.
func (p Printer) paint(attribute, text string) string {
	if !p.Colour {
		return text
	}
	return "\x1b[" + attribute + "m" + text + "\x1b[0m"
}

func silencedNote(findings List) string {
	var codes []string
	for _, f := range findings.Silenced() {
		codes = append(codes, string(f.Code))
	}
	if len(codes) == 0 {
		return ""
	}
	slices.Sort(codes)
	return " Silenced: " + strings.Join(slices.Compact(codes), ", ") + "."
}
