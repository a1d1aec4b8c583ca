package rulegen

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// MaxWildcardOverrides limits the lines with wildcards, which are each tried on every test. Lines
// that name one test have no limit.
const MaxWildcardOverrides = 1000

// Overrides is a hand-written file of lines such as
//
//	//models:train_*  memory=6GiB gpus=2  # its peak depends on the random seed
//
// The last line that matches a test applies. A nil *Overrides has no lines.
type Overrides struct {
	all       []*override
	exact     map[string]*override
	wildcards []*override
}

type override struct {
	path    string
	line    int
	pattern pattern
	reason  string

	group     rules.Group // "" leaves the group as measured
	memoryMiB int64
	gpus      *int
}

func (o *override) where() string {
	return fmt.Sprintf("%s:%d", o.path, o.line)
}

// LoadOverrides reads an overrides file. Its errors name the file and line.
func LoadOverrides(path string) (*Overrides, error) {
	data, err := plainText.Read(path)
	if err != nil {
		return nil, err
	}
	return DecodeOverrides(path, data)
}

// DecodeOverrides is LoadOverrides for text that has been read; path is for errors.
func DecodeOverrides(path string, data []byte) (*Overrides, error) {
	overrides := &Overrides{exact: map[string]*override{}}
	for i, text := range strings.Split(string(data), "\n") {
		if text = strings.TrimSpace(text); text == "" || text[0] == '#' {
			continue
		}
		o := &override{path: path, line: i + 1}
		if err := o.parse(text); err != nil {
			return nil, &document.Error{Path: path, Line: o.line, Err: err}
		}
		if err := overrides.add(o); err != nil {
			return nil, &document.Error{Path: path, Line: o.line, Err: err}
		}
	}
	return overrides, nil
}

func (s *Overrides) add(o *override) error {
	s.all = append(s.all, o)
	if name, exact := o.pattern.exact(); exact {
		s.exact[name] = o
		return nil
	}
	if len(s.wildcards) == MaxWildcardOverrides {
		return fmt.Errorf("at most %d lines may have wildcards", MaxWildcardOverrides)
	}
	s.wildcards = append(s.wildcards, o)
	return nil
}

func (o *override) parse(text string) error {
	word, rest, err := cutPattern(text)
	if err != nil {
		return err
	}
	o.pattern = compilePattern(word)
	settings, reason, _ := strings.Cut(rest, "#")
	if err := o.parseSettings(settings); err != nil {
		return err
	}
	if o.reason = strings.Join(strings.Fields(reason), " "); o.reason == "" {
		return errors.New("the reason is missing: end the line with # and why the test is pinned")
	}
	return nil
}

// Pins reports whether a line applies to a test.
func (s *Overrides) Pins(name string) bool { return s.find(name) != nil }

func (s *Overrides) find(name string) *override {
	if s == nil {
		return nil
	}
	exact := s.exact[name]
	for _, o := range slices.Backward(s.wildcards) {
		if exact != nil && exact.line > o.line {
			break
		}
		if o.pattern.matches(name) {
			return o
		}
	}
	return exact
}

// names returns the tests that lines name in full.
func (s *Overrides) names() []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.exact))
}
