package rules

import (
	"bytes"
	"encoding/json"

	"github.com/gpuci/gpuci/internal/document"
)

// Entry locates one test in the JSON text of a rules file or a profile.
type Entry struct {
	Name string
	// The test's value is text[Start:End], perhaps with white space around it.
	Start, End int
}

var isStructural = [256]bool{'{': true, '}': true, '[': true, ']': true, '"': true, ':': true, ',': true}

// Entries lists the members of a document's "tests" object without decoding them. It refuses more
// than limit tests, and a test that is listed twice, as a bad merge leaves it: encoding/json would
// let the later entry hide the earlier one. Faults of syntax are left for a decoder to find.
func Entries(path string, data []byte, limit int) ([]Entry, error) {
	var entries []Entry
	var section, last []byte // The top-level key in force, and the latest string, in their quotes.
	seen, depth := map[string]bool{}, 0
	for i := 0; i < len(data); i++ {
		c := data[i]
		if !isStructural[c] {
			continue
		}
		if depth == 2 && (c == ',' || c == '}') {
			endLast(entries, i)
		}
		switch {
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == '"':
			end := stringEnd(data, i+1)
			last, i = data[i:end], end-1
		case c == ':' && depth == 1:
			section = last
		case c == ':' && depth == 2 && string(section) == `"tests"` && len(last) > 1:
			name := unquote(last)
			if seen[name] {
				return nil, document.Errorf(path, document.LineAt(data, int64(i)), "test %q is listed twice", name)
			}
			if len(entries) == limit {
				return nil, document.Errorf(path, document.LineAt(data, int64(i)), "this file may hold at most %d tests: split the suite", limit)
			}
			seen[name], entries = true, append(entries, Entry{Name: name, Start: i + 1})
		}
	}
	return entries, nil
}

// endLast ends the last entry at an offset, unless it has ended already.
func endLast(entries []Entry, offset int) {
	if last := len(entries) - 1; last >= 0 && entries[last].End == 0 {
		entries[last].End = offset
	}
}

// stringEnd returns the offset after a JSON string's closing quote, or the end of the data.
func stringEnd(data []byte, start int) int {
	for i := start; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(data)
}

func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	text := string(quoted) // It stays so if it is malformed.
	_ = json.Unmarshal(quoted, &text)
	return text
}
