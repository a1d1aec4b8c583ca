package view

import (
	"bytes"
	"io"

	"github.com/gpuci/gpuci/internal/finding"
)

// findingsJSON writes the fields as a JSON document, with "version", "findings" and "silenced" added.
func findingsJSON(w io.Writer, fields map[string]any, findings finding.List) error {
	fields["findings"], fields["silenced"] = findings.Sorted(), findings.Silenced()
	return writeJSON(w, fields)
}

func (s Style) writeFindings(out *bytes.Buffer, findings finding.List, withSources bool) {
	out.WriteString("\n" + finding.Printer{Colour: s.Colour, Sources: withSources}.Text(findings))
}
