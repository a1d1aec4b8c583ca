// Package view renders the topology checker's results as text, JSON and SVG.
//
// Text is for people and abridges what is long. JSON is complete, has sorted
// keys, and only ever gains fields. Names from users' files stay text.
package view

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/phrase"
)

// Style says how text is decorated. The zero Style is plain.
type Style struct{ Colour bool }

// ANSI attributes.
const (
	green = "32"
	faint = "2"
)

func (s Style) paint(attribute, text string) string {
	if !s.Colour {
		return text
	}
	return "\x1b[" + attribute + "m" + text + "\x1b[0m"
}

// groupColour is one colour for the terminal and for SVG. All are light enough for black text.
type groupColour struct {
	ansi int
	rgb  string
}

var palette = []groupColour{
	{117, "#87d7ff"}, {216, "#ffaf87"}, {157, "#afffaf"}, {219, "#ffafff"}, {229, "#ffffaf"}, {147, "#afafff"},
	{80, "#5fd7d7"}, {210, "#ff8787"}, {149, "#afd75f"}, {182, "#d7afd7"}, {221, "#ffd75f"}, {252, "#d0d0d0"},
}

func colourOf(group int) groupColour { return palette[group%len(palette)] }

// writeTable aligns rows in columns.
func writeTable(out *bytes.Buffer, rows [][]string) {
	var aligned bytes.Buffer
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			if cell != "" {
				cell = phrase.Printable(cell)
			}
			fmt.Fprint(table, cell, "\t")
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush()
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

type object = map[string]any

func writeJSON(w io.Writer, fields object) error {
	fields["version"] = document.Version
	data, err := document.Marshal(fields)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
