package profile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/filelock"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// lockPatience is how long an update waits for those of other jobs.
const lockPatience = 10 * time.Minute

// LoadOrNew reads a profile. A file that is missing, empty or a device holds no tests.
func LoadOrNew(path string) (*Profile, error) {
	if holdsNothing(path) {
		return New(), nil
	}
	return Load(path)
}

func holdsNothing(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() && info.Size() == 0
}

// Check reports a file that AddRecords would refuse whatever the records, without decoding its tests.
func Check(path string) error {
	_, _, err := loadSome(path, nil)
	return err
}

// AddRecords folds records into a profile file, which need not exist. It decodes only the tests that
// the records are of. Records of a filtered run lower no figure.
func AddRecords(path string, records []*record.Record, filtered bool) error {
	return locked(path, func() error {
		names := make([]string, len(records))
		for i, r := range records {
			names[i] = rules.PlainLabel(r.Test)
		}
		p, untouched, err := loadSome(path, names)
		if err != nil {
			return err
		}
		p.add(records, filtered)
		return p.saveWith(path, untouched)
	})
}

// Update changes a profile file, which need not exist. If change fails, the file stays as it is.
func Update(path string, change func(*Profile) error) error {
	return locked(path, func() error {
		p, err := LoadOrNew(path)
		if err != nil {
			return err
		}
		if err := change(p); err != nil {
			return err
		}
		return p.Save(path)
	})
}

// locked makes other updates wait. The lock is on the folder, because the file itself is replaced.
func locked(path string, update func() error) error {
	target := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}
	release, err := filelock.Acquire(filepath.Dir(target), lockPatience)
	if err != nil {
		return &document.Error{Path: path, Err: err}
	}
	defer release()
	return update()
}

// loadSome decodes the named tests, and returns the text of the others.
func loadSome(path string, names []string) (p *Profile, untouched map[string][]byte, err error) {
	if holdsNothing(path) {
		return New(), nil, nil
	}
	data, err := document.JSON.Read(path)
	if err != nil {
		return nil, nil, err
	}
	if p, untouched, ok := decodeSome(data, names); ok {
		return p, untouched, nil
	}
	p, err = Decode(path, data) // This names the fault and its line.
	return p, nil, err
}

func decodeSome(data []byte, names []string) (p *Profile, untouched map[string][]byte, ok bool) {
	entries, err := rules.Entries("", data, MaxTests)
	if err != nil || len(entries) == 0 || entries[len(entries)-1].End == 0 {
		return nil, nil, false
	}
	// What surrounds the tests must be a sound profile.
	frame := slices.Concat(data[:entries[0].Start], []byte("{}"), data[entries[len(entries)-1].End:])
	if _, err := Decode("", frame); err != nil {
		return nil, nil, false
	}
	untouched = make(map[string][]byte, len(entries))
	for i, entry := range entries {
		// Anything but a key between two tests, such as the marker of a merge conflict, is a fault.
		if entry.End < entry.Start || i > 0 && !isKey(data[entries[i-1].End+1:entry.Start-1]) {
			return nil, nil, false
		}
		text := bytes.TrimSpace(data[entry.Start:entry.End])
		if untouched[entry.Name] = text; !bytes.HasPrefix(text, []byte("{")) || bytes.Contains(text, []byte("<<<<<<<")) {
			return nil, nil, false
		}
	}
	p = New()
	for _, name := range names {
		if text, present := untouched[name]; present {
			var test Test
			if json.Unmarshal(text, &test) != nil || test.Check() != nil {
				return nil, nil, false
			}
			p.Tests[name] = test
			delete(untouched, name)
		}
	}
	return p, untouched, true
}

func isKey(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte(`"`)) && json.Valid(text)
}
