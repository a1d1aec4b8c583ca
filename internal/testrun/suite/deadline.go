package suite

import (
	"bytes"
	"io"
	"time"
)

// Deadline is CTest's TIMEOUT_AFTER_MATCH: once the output matches, the test has Limit left,
// whatever it had before.
type Deadline struct {
	Limit    time.Duration
	patterns []pattern
}

// A DeadlineWatch follows the output of one run of a test. It keeps only the latest 64 KiB, so a
// match that spans more than that is not seen.
type DeadlineWatch struct {
	patterns []pattern
	recent   []byte
}

// Watch begins to follow a run.
func (d *Deadline) Watch() *DeadlineWatch { return &DeadlineWatch{patterns: d.patterns} }

// Triggered takes the next piece of output, and reports whether the complete lines now match.
func (w *DeadlineWatch) Triggered(chunk []byte) (found bool) {
	w.recent = append(w.recent, chunk...)
	if bytes.IndexByte(chunk, '\n') >= 0 {
		lines := w.recent[:bytes.LastIndexByte(w.recent, '\n')+1]
		_, found = firstMatch(w.patterns, io.NewSectionReader(bytes.NewReader(lines), 0, int64(len(lines))))
	}
	w.recent = w.recent[max(0, len(w.recent)-bufferBytes):]
	return found
}
