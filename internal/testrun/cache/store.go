package cache

// The tests are spread over 64 files by a hash of their names, so that a run of one test rewrites
// one file. The files lie in a folder that is named for the format's version, so releases with
// different formats can share a cache. Each line of a file is one test, as three JSON values between
// tabs: its name, its entry, and the runs behind each of the entry's models. A line is decoded only
// as far as it is needed. Readers take no lock, because a file is replaced in one step.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/filelock"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

const (
	versionFolder = "v1"
	bucketCount   = 64
	// lockPatience is how long an update waits for other jobs, one of which may be suspended.
	lockPatience = 2 * time.Minute
	// maxWorkers bounds the memory in use, which is a file for each worker.
	maxWorkers = 4
)

// markers keep the folder out of git and out of backups.
var markers = map[string]string{
	".gitignore":   "# gpuci made this folder, and can make it again.\n*\n",
	"CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n# gpuci made this folder, and can make it again.\n",
}

type store struct{ dir string }

func (s store) folder() string { return filepath.Join(s.dir, versionFolder) }

func (s store) path(index int) string {
	return filepath.Join(s.folder(), fmt.Sprintf("%02d.tsv", index))
}

func (s store) exists() bool {
	_, err := os.Stat(s.folder())
	return !errors.Is(err, fs.ErrNotExist)
}

// lock creates the cache if need be, and makes other updates wait.
func (s store) lock() (release func(), err error) {
	// A folder that holds other things is the user's own, and git must go on seeing them.
	others, _ := os.ReadDir(s.dir)
	others = slices.DeleteFunc(others, func(e fs.DirEntry) bool { return e.Name() == versionFolder || markers[e.Name()] != "" })
	marked := s.dir
	if len(others) > 0 {
		marked = s.folder()
	}
	if err := os.MkdirAll(s.folder(), 0o777); err != nil {
		return nil, err
	}
	for name, text := range markers {
		if _, err := os.Lstat(filepath.Join(marked, name)); err != nil {
			_ = os.WriteFile(filepath.Join(marked, name), []byte(text), 0o666) // The cache works without them.
		}
	}
	return filelock.Acquire(s.folder(), lockPatience)
}

func bucketOf(name string) int {
	return int(crc32.ChecksumIEEE([]byte(StableName(name))) % bucketCount)
}

// byBucket splits names by the file that holds them. It keeps their order, and drops repeats.
func byBucket(names []string) (buckets [bucketCount][]string) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if !seen[name] {
			seen[name] = true
			index := bucketOf(name)
			buckets[index] = append(buckets[index], name)
		}
	}
	return buckets
}

// eachBucket calls visit with every index, several at once, and returns the first error.
func eachBucket(visit func(index int) error) error {
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	for index := range bucketCount {
		group.Go(func() error { return visit(index) })
	}
	return group.Wait()
}

// bucket is one file's tests.
type bucket struct {
	path    string
	lines   map[string]*line
	changed bool
	damage  error // the first fault that was met
	// unreadable is set if the file could not be read, which does not mean that it is damaged.
	unreadable error
}

type line struct {
	number        int
	summary, runs []byte
	decoded       *entry
}

func (s store) read(index int) *bucket {
	b := &bucket{path: s.path(index), lines: map[string]*line{}}
	data, err := document.ReadFile(b.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		b.damage, b.unreadable = err, err
	case len(data) == 0:
		b.damaged(0, errors.New("the file is empty"))
	}
	number := 0
	for text := range bytes.Lines(data) {
		number++
		quoted, rest, _ := bytes.Cut(text, []byte("\t"))
		summary, runs, _ := bytes.Cut(bytes.TrimSpace(rest), []byte("\t"))
		var name string
		if json.Unmarshal(quoted, &name) != nil || !bytes.HasSuffix(runs, []byte("]")) || !bytes.HasSuffix(text, []byte("\n")) {
			b.damaged(number, errors.New("the line is malformed or cut short"))
			continue
		}
		b.lines[name] = &line{number: number, summary: summary, runs: runs}
	}
	return b
}

func (b *bucket) damaged(number int, err error) {
	b.changed, b.damage = true, cmp.Or[error](b.damage, &document.Error{Path: b.path, Line: number, Err: err})
}

// summary returns a test's entry without its runs, or nil if it has none that is sound.
func (b *bucket) summary(name string) *entry {
	l := b.lines[name]
	if l == nil {
		return nil
	}
	if l.decoded == nil {
		e := new(entry)
		if err := cmp.Or(json.Unmarshal(l.summary, e), e.check()); err != nil {
			b.damaged(l.number, err)
			delete(b.lines, name)
			return nil
		}
		l.decoded = e
	}
	return l.decoded
}

// whole returns a copy of a test's entry with its runs. It is empty if the test has none.
func (b *bucket) whole(name string) *entry {
	summary := b.summary(name)
	if summary == nil {
		return new(entry)
	}
	e := *summary
	e.Models = slices.Clone(e.Models)
	var runs [][]profile.Run
	err := json.Unmarshal(b.lines[name].runs, &runs)
	for i := range min(len(runs), len(e.Models)) {
		e.Models[i].Runs = runs[i]
	}
	if err := cmp.Or(err, e.check()); err != nil {
		b.damaged(b.lines[name].number, err)
		e.Models = slices.Clone(summary.Models) // A summary stands for the runs that are lost.
	}
	return &e
}

func (e *entry) check() error {
	for _, f := range e.Models {
		if err := f.Check(); err != nil {
			return err
		}
		if f.Skip != nil {
			if err := (profile.Test{PeakMiB: f.Skip.PeakMiB, Seconds: f.Skip.Seconds}).Check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// put stores an entry with its runs, unless it has an impossible figure.
func (b *bucket) put(name string, e *entry) {
	if e.check() != nil {
		return
	}
	runs := make([][]profile.Run, len(e.Models))
	for i := range e.Models {
		runs[i], e.Models[i].Runs = e.Models[i].Runs, nil
	}
	if text, err := json.Marshal(runs); err == nil {
		b.lines[name] = &line{runs: text}
		b.putSummary(name, e)
	}
}

// putSummary replaces the entry of a test that has a line, and leaves its runs as they are.
func (b *bucket) putSummary(name string, e *entry) {
	if text, err := json.Marshal(e); err == nil {
		b.lines[name].summary, b.lines[name].decoded, b.changed = text, e, true
	}
}

func (b *bucket) rename(from, to string) {
	b.lines[to] = b.lines[from]
	b.remove(from)
}

func (b *bucket) remove(name string) {
	delete(b.lines, name)
	b.changed = true
}

// save replaces the file if it has changed. It does not wait for the disk, since a file that a
// power cut damages costs only a notice.
func (b *bucket) save() error {
	if b.unreadable != nil || !b.changed {
		return b.unreadable
	}
	if len(b.lines) == 0 {
		if err := document.Remove(b.path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	var parts [][]byte
	tab, newline := []byte("\t"), []byte("\n")
	for _, name := range slices.Sorted(maps.Keys(b.lines)) {
		quoted, _ := json.Marshal(name) // A string can always be encoded.
		parts = append(parts, quoted, tab, b.lines[name].summary, tab, b.lines[name].runs, newline)
	}
	partial := b.path + ".partial"
	_ = document.Remove(partial) // A job that was killed may have left one, under another user.
	if err := os.WriteFile(partial, slices.Concat(parts...), 0o666); err != nil {
		_ = document.Remove(partial)
		return err
	}
	return document.Rename(partial, b.path)
}
