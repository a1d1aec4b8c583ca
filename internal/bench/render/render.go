// Package render prints the bench's plans and reports: for people as a table or a page, and for
// programs as JSON or rows. Names that come from the driver stay text in every format.
package render

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/document"
)

// Format is a form of output.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	CSV   Format = "csv"
	Raw   Format = "raw" // CSV's rows, separated by tabs
	HTML  Format = "html"
)

// ParseFormat reads a format's name.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains([]Format{Table, JSON, CSV, Raw, HTML}, format) {
		return "", fmt.Errorf("%q is unknown: use table, json, csv, raw or html", name)
	}
	return format, nil
}

// FormatOfFile returns the format that a file's extension names. Any other file gets JSON, the one
// format that loses nothing.
func FormatOfFile(path string) Format {
	formats := map[string]Format{".txt": Table, ".csv": CSV, ".tsv": Raw, ".html": HTML, ".htm": HTML}
	if format, named := formats[strings.ToLower(filepath.Ext(path))]; named {
		return format
	}
	return JSON
}

// Detail is what a table shows beyond its summary. The other formats leave nothing out.
type Detail struct {
	Properties bool
	Tuning     bool
	EveryChunk bool // even of a sampled plan
}

// Report returns a report in a format.
func Report(report *bandwidth.Report, format Format, detail Detail) ([]byte, error) {
	switch format {
	case JSON:
		return document.Marshal(report)
	case CSV, Raw:
		return delimited(reportRows(report), format)
	case HTML:
		return page(report)
	default:
		return table(report, detail), nil
	}
}

// Plan returns a plan in any format but HTML.
func Plan(plan *bandwidth.Plan, format Format) ([]byte, error) {
	switch format {
	case JSON:
		return document.Marshal(plan)
	case CSV, Raw:
		return delimited(planRows(plan), format)
	case Table:
		return planTable(plan), nil
	default:
		return nil, fmt.Errorf("a plan has no %s form", format)
	}
}
