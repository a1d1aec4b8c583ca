package profiler

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gpuci/gpuci/internal/document"
)

// Journal keeps a session's runs on disk, one JSON object a line. It is a cache, not a format:
// a line that cannot be read only costs its run. A nil *Journal keeps nothing.
type Journal struct {
	path    string
	file    *os.File
	session string
	runs    map[Test][]attempt
	used    bool
}

type entry struct {
	Session string  `json:"session"`
	Test    Test    `json:"test"`
	Attempt attempt `json:"attempt"`
}

// OpenJournal opens or creates a journal, and locks it. Only the runs that were written under the
// same description of the session count.
func OpenJournal(path, session string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, &document.Error{Path: path, Err: errors.Unwrap(err)}
	}
	j := &Journal{path: path, file: file, session: session, runs: map[Test][]attempt{}}
	if err := j.load(); err != nil {
		_ = file.Close()
		return nil, &document.Error{Path: path, Err: err}
	}
	return j, nil
}

func (j *Journal) load() error {
	// Any other error is a file system with no locks, which is no reason to refuse.
	if errors.Is(unix.Flock(int(j.file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return errors.New("another profiler is writing this profile")
	}
	data, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	whole := bytes.LastIndexByte(data, '\n') + 1 // a kill may have cut the last line short
	for line := range bytes.Lines(data[:whole]) {
		var e entry
		if json.Unmarshal(line, &e) == nil && e.Session == j.session && len(e.Attempt.Records) > 0 && !slices.Contains(e.Attempt.Records, nil) {
			j.runs[e.Test] = append(j.runs[e.Test], e.Attempt)
		}
	}
	j.used = whole > 0
	return j.file.Truncate(int64(whole))
}

// attempts returns a test's runs from earlier sessions. One that failed is measured afresh,
// because the user may have stopped in order to mend it.
func (j *Journal) attempts(test Test) []attempt {
	if j == nil {
		return nil
	}
	runs := j.runs[test]
	for i, a := range slices.Backward(runs) {
		if a.Failure != "" {
			runs = runs[i+1:]
			break
		}
	}
	// What follows a failure may be the rest of a narrowed batch, which cannot stand first.
	start := slices.IndexFunc(runs, func(a attempt) bool { return a.First })
	if start < 0 {
		return nil
	}
	return runs[start:]
}

func (j *Journal) append(test Test, a attempt) error {
	if j == nil {
		return nil
	}
	line, err := json.Marshal(entry{j.session, test, a})
	if err == nil {
		_, err = j.file.Write(append(line, '\n'))
	}
	j.used = true
	return err
}

// Clear forgets every run.
func (j *Journal) Clear() error {
	if j == nil {
		return nil
	}
	clear(j.runs)
	j.used = false
	return j.file.Truncate(0)
}

// Close unlocks the journal, and removes it if it is empty.
func (j *Journal) Close() {
	if j == nil {
		return
	}
	if !j.used {
		_ = os.Remove(j.path)
	}
	_ = j.file.Close()
}
