package profiler

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/filelock"
)

// journalLifetime is how long a run can be resumed from. After that its test has probably changed.
const journalLifetime = 14 * 24 * time.Hour

// Journal keeps the runs of unfinished sessions on disk, one JSON object a line, until their tests
// are in the profile. It is not a stable format: a line that cannot be read only costs its run. A nil
// *Journal keeps nothing.
type Journal struct {
	path    string
	file    *os.File
	unlock  func()
	session string
	runs    map[Test][]attempt // those that earlier sessions of the same description left
	pending map[string]bool    // the names of the tests that have runs, from any session
}

// entry is a line of the journal: either a run, or a list of tests whose earlier runs are discarded.
type entry struct {
	Session string   `json:"session,omitempty"`
	Test    Test     `json:"test,omitzero"`
	Attempt attempt  `json:"attempt,omitzero"`
	Forget  []string `json:"forget,omitempty"`
}

// OpenJournal opens or creates a journal, and locks it. Only the runs that were written under the
// same description of the session are resumed from.
func OpenJournal(path, session string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, &document.Error{Path: path, Err: errors.Unwrap(err)}
	}
	j := &Journal{path: path, file: file, session: session, runs: map[Test][]attempt{}, pending: map[string]bool{}}
	if j.unlock, err = filelock.Acquire(path, 0); err != nil {
		err = errors.New("another profiler is writing this profile")
	} else if err = j.load(); err != nil {
		j.unlock()
	}
	if err != nil {
		_ = file.Close()
		return nil, &document.Error{Path: path, Err: err}
	}
	return j, nil
}

func (j *Journal) load() error {
	data, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	whole := bytes.LastIndexByte(data, '\n') + 1 // A kill may have cut the last line short.
	for line := range bytes.Lines(data[:whole]) {
		var e entry
		if json.Unmarshal(line, &e) != nil {
			continue
		}
		j.drop(e.Forget)
		records := e.Attempt.Records
		if len(records) == 0 || slices.Contains(records, nil) || !records[0].Start.IsZero() && time.Since(records[0].Start) > journalLifetime {
			continue
		}
		if j.pending[e.Test.Name] = true; e.Session == j.session {
			j.runs[e.Test] = append(j.runs[e.Test], e.Attempt)
		}
	}
	if whole == len(data) {
		return nil
	}
	return os.Truncate(j.path, int64(whole))
}

func (j *Journal) drop(names []string) {
	if len(names) == 0 {
		return
	}
	for _, name := range names {
		delete(j.pending, name)
	}
	for test := range j.runs {
		if !j.pending[test.Name] {
			delete(j.runs, test)
		}
	}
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
	// A history must start with a run that saw all the cards. Later runs of a batch may have seen fewer.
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
	j.pending[test.Name] = true
	return j.write(entry{Session: j.session, Test: test, Attempt: a})
}

func (j *Journal) write(e entry) error {
	line, err := json.Marshal(e)
	if err == nil {
		_, err = j.file.Write(append(line, '\n'))
	}
	return err
}

// Forget discards the runs of some tests. Those of other tests stay, for the session that left them.
func (j *Journal) Forget(tests []Test) error {
	if j == nil || len(j.pending) == 0 {
		return nil
	}
	names := Names(tests)
	j.drop(names)
	return j.write(entry{Forget: names})
}

// Close unlocks the journal, and removes it if it holds no runs.
func (j *Journal) Close() {
	if j == nil {
		return
	}
	_ = j.file.Close() // Windows cannot remove an open file.
	if len(j.pending) == 0 {
		_ = os.Remove(j.path)
	}
	j.unlock()
}
