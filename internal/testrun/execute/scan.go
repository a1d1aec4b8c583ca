package execute

import (
	"bytes"
	"io"
	"slices"
	"sync/atomic"
)

// oomMessages are how CUDA, its libraries and the frameworks say that a card has no memory left.
var oomMessages = []string{
	"CUDA error: out of memory",
	"CUDA out of memory",
	"CUDA_ERROR_OUT_OF_MEMORY",
	"cudaErrorMemoryAllocation",
	"RESOURCE_EXHAUSTED",
	"ResourceExhaustedError",
	"CUBLAS_STATUS_ALLOC_FAILED",
	"CUDNN_STATUS_ALLOC_FAILED",
	"CUSOLVER_STATUS_ALLOC_FAILED",
	"CUSPARSE_STATUS_ALLOC_FAILED",
	"CUFFT_ALLOC_FAILED",
}

// scan looks for out-of-memory messages in the streams of one attempt, in constant memory.
type scan struct {
	messages [][]byte
	longest  int
	first    atomic.Pointer[string]
}

func newScan(extra []string) *scan {
	s := new(scan)
	for _, message := range slices.Concat(oomMessages, extra) {
		if message != "" {
			s.messages, s.longest = append(s.messages, []byte(message)), max(s.longest, len(message))
		}
	}
	return s
}

// found returns the first message that was seen, or "".
func (s *scan) found() string {
	if message := s.first.Load(); message != nil {
		return *message
	}
	return ""
}

// through returns a writer for one stream, which passes everything on unchanged. Nil discards.
func (s *scan) through(to io.Writer) io.Writer {
	if to == nil {
		to = io.Discard
	}
	return &scanner{scan: s, to: to}
}

type scanner struct {
	*scan
	to     io.Writer
	window []byte // begins with the end of the last write, for a message that was split
}

func (s *scanner) Write(data []byte) (int, error) {
	if s.first.Load() == nil {
		s.window = append(s.window, data...)
		if i := slices.IndexFunc(s.messages, func(m []byte) bool { return bytes.Contains(s.window, m) }); i >= 0 {
			s.first.CompareAndSwap(nil, new(string(s.messages[i])))
		}
		s.window = append(s.window[:0], s.window[max(0, len(s.window)-s.longest):]...)
	}
	return s.to.Write(data)
}
