package drift

import (
	"fmt"
	"io"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/phrase"
)

// Write prints a line for each finding.
func Write(out io.Writer, findings []Finding) error {
	for _, f := range findings {
		if _, err := fmt.Fprintf(out, "%-11s  %s %s\n", f.Kind, phrase.Printable(f.Test), f.Message); err != nil {
			return err
		}
	}
	return nil
}

// WriteJSON prints the findings as a JSON document.
func WriteJSON(out io.Writer, findings []Finding) error {
	data, err := document.Marshal(map[string]any{"version": document.Version, "kind": "drift", "findings": findings})
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}
