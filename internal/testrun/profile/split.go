package profile

// A large profile is cut into the text of each test, so that only the tests that are needed are
// decoded. At any sign of a fault the whole file is decoded instead, which finds the fault's line.

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// split returns the text of each test, or nil if there is none or the file may be malformed.
func split(data []byte) map[string][]byte {
	entries, err := rules.Entries("", data, MaxTests)
	if err != nil || len(entries) == 0 || entries[len(entries)-1].End == 0 {
		return nil
	}
	// What surrounds the tests must be a sound profile.
	frame := slices.Concat(data[:entries[0].Start], []byte("{}"), data[entries[len(entries)-1].End:])
	if _, err := decodeWhole("", frame); err != nil {
		return nil
	}
	texts := make(map[string][]byte, len(entries))
	for i, entry := range entries {
		if entry.End < entry.Start || i > 0 && !isKey(data[entries[i-1].End+1:entry.Start-1]) {
			return nil
		}
		// Checking each test's syntax would cost most of the time, but a merge conflict is common.
		text := bytes.TrimSpace(data[entry.Start:entry.End])
		if !bytes.HasPrefix(text, []byte("{")) || bytes.Contains(text, []byte("<<<<<<<")) {
			return nil
		}
		texts[entry.Name] = text
	}
	return texts
}

func isKey(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte(`"`)) && json.Valid(text)
}

// decodeTests moves the named tests out of texts into a profile. It reports whether all were sound.
func decodeTests(texts map[string][]byte, names []string) (*Profile, bool) {
	p := New()
	for _, name := range names {
		if text, present := texts[name]; present {
			var test Test
			if json.Unmarshal(text, &test) != nil || test.Check() != nil {
				return nil, false
			}
			test.Runs = slices.Clone(test.Runs) // The decoder leaves up to twice the room that they need.
			p.Tests[name] = test
			delete(texts, name)
		}
	}
	return p, true
}
