package profile

import (
	"github.com/gpuci/gpuci/internal/document"
)

// checkNames refuses a profile that has too many tests, or one test twice, as a bad merge leaves
// it. encoding/json would decode everything first, and let the later entry hide the earlier one.
// Faults of syntax are left for the decoder.
func checkNames(path string, data []byte) error {
	seen := map[string]bool{}
	var section, last []byte // the top-level key in force, and the latest string
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			end := stringEnd(data, i+1)
			last, i = data[i+1:end], end
		case ':':
			if depth == 1 {
				section = last
			}
			if depth != 2 || string(section) != "tests" {
				continue
			}
			if seen[string(last)] {
				return document.Errorf(path, document.LineAt(data, int64(i)), "test \"%s\" is listed twice", last)
			}
			if seen[string(last)] = true; len(seen) > MaxTests {
				return tooManyTests(path, document.LineAt(data, int64(i)))
			}
		}
	}
	return nil
}

// stringEnd returns the offset of a JSON string's closing quote, or the end of the data.
func stringEnd(data []byte, start int) int {
	for i := start; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(data)
}

func tooManyTests(path string, line int) error {
	return document.Errorf(path, line, "a profile holds at most %d tests: split the suite", MaxTests)
}
