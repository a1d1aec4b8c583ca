// Package format writes rules for the tools that follow them, and reads them back.
//
// Every format is its own memory: the rules in force are read from the file that is about to be
// replaced. Output is deterministic, and a test's name stays text whatever characters it has.
package format

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Format is one way to write rules down.
type Format interface {
	// Render returns the file for a set of rules.
	Render(set *rules.Set) ([]byte, error)
	// Decode returns the rules in a file that Render wrote; path is for errors. A format that
	// keeps too little fills the gaps from fresh, the rules that would be made if it had no past.
	Decode(path string, data []byte, fresh *rules.Set) (*rules.Set, error)
}

// Existing is a rules file that is in force.
type Existing struct {
	Text  []byte
	Rules *rules.Set // nil if the file is missing or empty
}

// Read returns the file at path. One that is missing, empty or a device holds no rules.
func Read(format Format, path string, fresh *rules.Set) (Existing, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return Existing{}, nil
	}
	text, err := document.ReadText(path)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return Existing{}, err
	}
	set, err := format.Decode(path, text, fresh)
	return Existing{Text: text, Rules: set}, err
}

func sortedNames(set *rules.Set) []string {
	return slices.Sorted(maps.Keys(set.Tests))
}

// JSON is the format that the wrapper and the runner read.
type JSON struct{}

// Render implements Format.
func (JSON) Render(set *rules.Set) ([]byte, error) {
	return document.Marshal(set)
}

// Decode implements Format.
func (JSON) Decode(path string, data []byte, _ *rules.Set) (*rules.Set, error) {
	return rules.Decode(path, data)
}
