package rulegen

import (
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// LoadTestList reads test names, one a line, as Paddle's all_ut_list and bazel query give them.
func LoadTestList(path string) ([]string, error) {
	data, err := document.ReadText(path)
	if err != nil {
		return nil, err
	}
	var names []string
	number := 0
	for line := range strings.Lines(string(data)) {
		number++
		name := strings.TrimSpace(line)
		switch {
		case name == "":
		case strings.ContainsRune(name, 0):
			return nil, document.Errorf(path, number, "the line holds a NUL: this is not a text file")
		case len(names) == profile.MaxTests:
			return nil, document.Errorf(path, number, "a suite holds at most %d tests", profile.MaxTests)
		default:
			names = append(names, rules.PlainLabel(name))
		}
	}
	if names == nil {
		return nil, document.Errorf(path, 1, "the file names no tests")
	}
	return names, nil
}
