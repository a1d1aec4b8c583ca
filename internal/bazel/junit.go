package bazel

import (
	"encoding/xml"
	"os"
)

// Skipped reports whether the run's XML report has test cases, and all of them were skipped. Bazel
// itself counts that as a pass.
func (r Run) Skipped() bool {
	file, err := os.Open(r.XML)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	decoder, cases := xml.NewDecoder(file), 0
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
			Skipped *struct{} `xml:"skipped"`
		}
		if decoder.DecodeElement(&testCase, &start) != nil || testCase.Skipped == nil {
			return false
		}
		cases++
	}
}
