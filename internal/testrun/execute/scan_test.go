package execute

import (
	"io"
	"strings"
	"testing"
)

func TestAMessageIsFoundWhereverItIsSplit(t *testing.T) {
	const message = "CUBLAS_STATUS_ALLOC_FAILED"
	text := strings.Repeat("x", 100) + message + "\n"
	for size := 1; size <= len(text); size++ {
		s, passed := newScan(nil), new(strings.Builder)
		writer := s.through(passed)
		for start := 0; start < len(text); start += size {
			_, _ = io.WriteString(writer, text[start:min(len(text), start+size)])
		}
		if s.found() != message || passed.String() != text {
			t.Fatalf("in pieces of %d: found %q, passed on %q", size, s.found(), passed)
		}
	}
}

func TestStreamsAreNotJoinedAndAnEmptyMessageMatchesNothing(t *testing.T) {
	s := newScan([]string{""})
	_, _ = io.WriteString(s.through(nil), "CUDA out of")
	_, _ = io.WriteString(s.through(nil), " memory")
	if s.found() != "" {
		t.Errorf("found %q", s.found())
	}
}
