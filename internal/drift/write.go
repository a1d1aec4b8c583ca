package drift

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/gpuci/gpuci/internal/document"
)

// Write prints a line for each finding.
func Write(out io.Writer, findings []Finding) error {
	for _, f := range findings {
		if strings.ContainsFunc(f.Test, unicode.IsControl) {
			f.Test = strconv.Quote(f.Test)
		}
		if _, err := fmt.Fprintf(out, "%-11s  %s %s\n", f.Kind, f.Test, f.Message); err != nil {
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
