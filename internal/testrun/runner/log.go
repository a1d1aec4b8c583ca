package runner

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// logPaths makes the folder for logs, and returns the path of each test's.
func logPaths(dir string, tests []suite.Test) ([]string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, exit.Usagef("cannot make the folder for logs: %w", err)
	}
	paths, taken := make([]string, len(tests)), map[string]bool{}
	for i := range tests {
		name := logName(tests[i].Name)
		for taken[strings.ToLower(name)] {
			name += "_"
		}
		taken[strings.ToLower(name)] = true
		paths[i] = filepath.Join(dir, name+".log")
	}
	return paths, nil
}

var unsafeInFileName = regexp.MustCompile(`(?i:^(con|prn|aux|nul|com\d|lpt\d)(\.|$))|^[.-]+|[^A-Za-z0-9._-]+`)

// logName is the test's name if any file system and artifact store would take that. Otherwise it
// is what is safe of the name, with a hash of the whole.
func logName(test string) string {
	const longest = 100
	name := unsafeInFileName.ReplaceAllString(test, "_")
	if name == test && len(name) <= longest {
		return name
	}
	hash := fnv.New32a()
	_, _ = io.WriteString(hash, test)
	return fmt.Sprintf("%s-%08x", name[:min(len(name), longest)], hash.Sum32())
}

// testLog is the output of all of a test's attempts. A write never fails, so that a full disk is
// not taken for the test's fault: close reports it.
type testLog struct {
	mu           sync.Mutex
	file         *os.File
	size, latest int64 // latest is where the current attempt's output begins.
	err          error
}

// createLog makes a new file, so that another run that writes the same path cannot change a verdict.
func createLog(path string) (*testLog, error) {
	for {
		if err := document.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) {
			return &testLog{file: file}, err
		}
	}
}

// reopenLog continues the log of a test's earlier attempts.
func reopenLog(path string) (*testLog, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	return &testLog{file: file, size: size, err: err}, nil
}

func (l *testLog) Write(chunk []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	written, err := l.file.Write(chunk)
	l.size, l.err = l.size+int64(written), cmp.Or(l.err, err)
	return len(chunk), nil
}

// startOver marks the output so far as that of a void attempt.
func (l *testLog) startOver(why string) {
	_, _ = fmt.Fprintf(l, "\n--- gpuci: %s\n", why)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = l.size
}

// attempt returns the output of the current attempt.
func (l *testLog) attempt() *io.SectionReader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return io.NewSectionReader(l.file, l.latest, l.size-l.latest)
}

func (l *testLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.err, l.file.Close())
}
