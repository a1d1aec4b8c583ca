// Package collect finds the measurements that test runs leave behind.
//
// A source is a folder such as bazel-testlogs, a zip archive, or one file. Folders and archives
// yield only files named as records are; a file that is named directly may also be a profile, the
// runner's results.json or Paddle's ut_mem_map.json.
// Any malformed measurement is an error that names its file and line.
package collect

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// Measurements are what some sources held.
type Measurements struct {
	Records  []*record.Record
	Profiles []*profile.Profile
}

// Read reads the sources.
func Read(sources ...string) (*Measurements, error) {
	found := new(Measurements)
	for _, source := range sources {
		if err := found.read(source); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Records returns the records alone.
func Records(sources ...string) ([]*record.Record, error) {
	found, err := Read(sources...)
	if err != nil {
		return nil, err
	}
	return found.Records, nil
}

// Empty reports whether nothing was found.
func (m *Measurements) Empty() bool {
	return len(m.Records)+len(m.Profiles) == 0
}

func (m *Measurements) String() string {
	return phrase.Plural(len(m.Records), "record") + " and " + phrase.Plural(len(m.Profiles), "profile")
}

// Names lists the tests that were found, perhaps more than once.
func (m *Measurements) Names() []string {
	names := profile.NamesOf(m.Records)
	for _, p := range m.Profiles {
		names = append(names, p.Names()...)
	}
	return names
}

// AddTo folds everything into a profile.
func (m *Measurements) AddTo(p *profile.Profile) {
	for _, other := range m.Profiles {
		p.Merge(other)
	}
	p.Add(m.Records...)
}

// mayHoldRecords reports whether a file's name is that of a record, or of an archive that may hold some.
func mayHoldRecords(name string) bool {
	return record.IsFileName(name) || filepath.Base(name) == bazelArchive
}

func (m *Measurements) read(source string) error {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return fileError(source, err)
	case info.IsDir():
		return m.readFolder(source)
	case strings.EqualFold(filepath.Ext(source), ".zip"):
		return m.readArchiveFile(source)
	}
	data, err := document.JSON.Read(source)
	if err != nil {
		return err
	}
	return m.decode(source, data)
}

// readFolder follows a link at the root, as bazel-testlogs is one, and links to files below it.
func (m *Measurements) readFolder(folder string) error {
	files := os.DirFS(folder)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fileError(filepath.Join(folder, name), err)
		}
		if entry.IsDir() || !mayHoldRecords(name) {
			return nil
		}
		before := len(m.Records)
		err = m.read(filepath.Join(folder, name))
		markSkips(m.Records[before:], files, name)
		return err
	})
}

// markSkips marks the records that came from a test's undeclared outputs, if the report that Bazel
// keeps beside them says that the test skipped itself. The wrapper saw only a pass, whose small peak
// must not become the test's budget.
func markSkips(records []*record.Record, logs fs.FS, file string) {
	folder, _, ok := strings.Cut("/"+file, "/test.outputs/")
	if !ok {
		return
	}
	report, err := logs.Open(path.Join(".", folder, "test.xml"))
	if err != nil {
		return
	}
	defer func() { _ = report.Close() }()
	if bazel.AllSkipped(report) {
		for _, r := range records {
			r.Skipped = r.Passed
		}
	}
}

func fileError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &document.Error{Path: name, Err: err}
}

// Outputs returns the measurements among a Bazel test's undeclared outputs, oldest first.
func Outputs(paths []string) ([]*record.Record, error) {
	records, err := Records(slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.IsDir() && !mayHoldRecords(path)
	})...)
	slices.SortStableFunc(records, func(a, b *record.Record) int { return a.Start.Compare(b.Start) })
	return records, err
}
