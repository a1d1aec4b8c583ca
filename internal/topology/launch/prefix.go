package launch

import (
	"bytes"
	"fmt"
	"io"
	"sync"
)

// maxLine is where a line with no end is broken, so that it cannot fill memory.
const maxLine = 1 << 20

// prefixWriter passes on whole lines, each with a prefix. Writers that share a
// lock never mix their lines.
type prefixWriter struct {
	prefix  string
	out     io.Writer
	lock    *sync.Mutex
	failed  func(error) // told of every write that fails
	pending []byte
}

// Write never fails, so that a process is not blamed for a fault of the output.
func (w *prefixWriter) Write(data []byte) (int, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	var batch []byte
	for line := range bytes.Lines(data) {
		w.pending = append(w.pending, line...)
		if bytes.HasSuffix(line, []byte("\n")) || len(w.pending) >= maxLine {
			batch = w.takeLine(batch)
		}
	}
	w.send(batch)
	return len(data), nil
}

// flush passes on a last line that has no newline.
func (w *prefixWriter) flush() {
	w.lock.Lock()
	defer w.lock.Unlock()
	if len(w.pending) > 0 {
		w.send(w.takeLine(nil))
	}
}

func (w *prefixWriter) takeLine(batch []byte) []byte {
	batch = append(append(batch, w.prefix...), bytes.TrimSuffix(w.pending, []byte("\n"))...)
	w.pending = w.pending[:0]
	return append(batch, '\n')
}

func (w *prefixWriter) send(batch []byte) {
	if len(batch) == 0 {
		return
	}
	if _, err := w.out.Write(batch); err != nil {
		w.failed(fmt.Errorf("passing on the output: %w", err))
	}
}
