package rulegen

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// plainText is the format of lists of tests and of overrides.
var plainText = document.Format{MaxBytes: 256 * size.MiB, CheckStart: func(start []byte) error {
	if bytes.IndexByte(start, 0) >= 0 {
		return errors.New("this is not a text file")
	}
	return nil
}}

// LoadTestList reads test names, one a line, as Paddle's all_ut_list and bazel query give them.
func LoadTestList(path string) ([]string, error) {
	data, err := plainText.Read(path)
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

// CheckTestList refuses a list that is probably in another tool's format, because following it would
// drop tests that still exist. That is so if it names none of a profile's tests, or if a line holds
// such a name among other words, as "//a:x (9f2c1ab)" and "Test #1: conv" do.
func CheckTestList(path string, names []string, p *profile.Profile) error {
	listed, matches := make(map[string]bool, len(names)), 0
	for _, name := range names {
		listed[name] = true
		if _, known := p.Tests[name]; known {
			matches++
		}
	}
	if len(p.Tests) == 0 || matches == len(p.Tests) {
		return nil
	}
	nearMisses, example := 0, ""
	for _, name := range names {
		if _, known := p.Tests[name]; !known && slices.ContainsFunc(strings.Fields(name), func(word string) bool {
			_, known := p.Tests[word]
			return known && !listed[word]
		}) {
			nearMisses, example = nearMisses+1, name
		}
	}
	switch {
	case nearMisses > matches:
		return document.Errorf(path, 0, "the line %.200q holds more than a test's name: give one name a line, and nothing else", example)
	case matches == 0:
		return document.Errorf(path, 0, "it names none of the profile's tests: it begins with %.200q, and they are spelt like %.200q", names[0], p.Names()[0])
	}
	return nil
}
