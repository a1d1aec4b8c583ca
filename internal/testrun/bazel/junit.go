package bazel

import (
	"encoding/xml"
	"io"
	"os"
)

// Skipped reports what AllSkipped says of the run's XML report.
func (r Run) Skipped() bool {
	file, err := os.Open(r.XML)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return AllSkipped(file)
}

// AllSkipped reports whether a JUnit XML report has test cases, and none of them ran. Bazel itself
// counts that as a pass.
func AllSkipped(report io.Reader) bool {
	decoder, cases := xml.NewDecoder(report), 0
	// Only the markup matters, and that is ASCII in any encoding that a test would declare.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for {
		token, err := decoder.Token()
		if err != nil {
			return cases > 0
		}
		start, ok := token.(xml.StartElement)
		if !ok || start.Name.Local != "testcase" {
			continue
		}
		var testCase struct {
			Status  string    `xml:"status,attr"` // GoogleTest's mark of a disabled case
			Skipped *struct{} `xml:"skipped"`
		}
		if decoder.DecodeElement(&testCase, &start) != nil || testCase.Skipped == nil && testCase.Status != "notrun" {
			return false
		}
		cases++
	}
}
