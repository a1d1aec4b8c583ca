package profile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

// AddRecords folds records into a profile file, which need not exist. Records of a filtered run lower
// no figure.
func AddRecords(path string, records []*record.Record, filtered bool) error {
	return UpdateSome(path, NamesOf(records), func(p *Profile, _ int) { p.add(records, filtered) })
}

// NamesOf returns the names under which a profile files some records.
func NamesOf(records []*record.Record) []string {
	names := make([]string, len(records))
	for i, r := range records {
		names[i] = rules.PlainLabel(r.Test)
	}
	return names
}

// UpdateSome is Update for a change to the named tests alone. Only they are decoded and passed to
// change, along with the number of the others, whose text is copied.
func UpdateSome(path string, names []string, change func(p *Profile, others int)) error {
	return locked(path, func() error {
		p, untouched, err := loadSome(path, names)
		if err != nil {
			return err
		}
		change(p, len(untouched))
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
	if texts := split(data); texts != nil {
		if p, ok := decodeTests(texts, names); ok {
			return p, texts, nil
		}
	}
	p, err = decodeWhole(path, data)
	return p, nil, err
}
