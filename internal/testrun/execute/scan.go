package execute

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// exhaustion matches the forms in which drivers, libraries and frameworks say that memory ran out, as
// prose or as the name of an error. A wrong match costs a failed test one more run, and a missed one is
// a false failure, so the forms are broad.
var exhaustion = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\w*(?:` + strings.Join([]string{
		`(?:(?:cuda|gpu)[ :]+(?:error: )?)?out.?of.?(?:(?:device|gpu).)?memory`,
		`alloc(?:ation)?.?fail`,
		`error.?memory.?alloc`,
		`(?:failed|unable|could not)(?: to)? allocate`,
		`resource.?exhausted`,
		`(?:insufficient|not enough|less than desired) (?:(?:free|device|gpu|cuda) )+memory`,
		`(?:pool|memory) (?:size|limit) exceeded`,
		// These two are how a library reacts when a neighbour takes or frees memory during its start.
		`cu[a-z]+_status_not_initialized`,
		`error in memory profiling`,
	}, "|") + `)\w*`)
})

// keywords has a word from each form. Looking for them first keeps the scan as fast as the output.
var keywords = []string{"memory", "alloc", "exhausted", "exceeded", "not_initialized"}

// reach is how far a form extends from its keyword, in bytes.
const reach = 64

// FindExhaustion returns the evidence in a failed test's output that GPU memory ran out, for
// Record.OutOfMemory, or "".
func FindExhaustion(output string, extra ...string) string {
	s := newScan(extra)
	_, _ = io.Copy(s.through(nil), io.LimitReader(strings.NewReader(output), int64(len(output)))) // In pieces.
	return s.found()
}

// scan looks for out-of-memory messages in the streams of one attempt, in constant memory.
type scan struct {
	extra   []string // the user's messages
	overlap int      // how much of a stream is kept for a message that is split between writes
	first   atomic.Pointer[string]
}

func newScan(extra []string) *scan {
	s := &scan{extra: slices.DeleteFunc(slices.Clone(extra), func(m string) bool { return m == "" }), overlap: 2 * reach}
	for _, message := range extra {
		s.overlap = max(s.overlap, len(message))
	}
	return s
}

// found returns the first evidence that was seen, or "".
func (s *scan) found() string {
	if message := s.first.Load(); message != nil {
		return fmt.Sprintf("its output says %q", *message)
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
	window []byte // the end of the earlier writes, and this one
	lower  []byte
}

func (s *scanner) Write(data []byte) (int, error) {
	if s.first.Load() == nil {
		fresh := len(s.window)
		s.window = append(s.window, data...)
		if message := s.search(fresh); message != "" {
			s.first.CompareAndSwap(nil, new(message))
		}
		s.window = append(s.window[:0], s.window[max(0, len(s.window)-s.overlap):]...)
	}
	return s.to.Write(data)
}

// search returns a message that reaches the fresh part of the window, or "".
func (s *scanner) search(fresh int) string {
	if i := slices.IndexFunc(s.extra, func(m string) bool { return bytes.Contains(s.window, []byte(m)) }); i >= 0 {
		return s.extra[i]
	}
	s.lower = append(s.lower[:0], s.window...)
	for i, c := range s.lower {
		if 'A' <= c && c <= 'Z' {
			s.lower[i] = c + 'a' - 'A'
		}
	}
	for _, keyword := range keywords {
		for at := max(0, fresh-reach); ; at += len(keyword) {
			next := bytes.Index(s.lower[at:], []byte(keyword))
			if next < 0 {
				break
			}
			at += next
			if message := s.matchAround(at); message != "" {
				return message
			}
		}
	}
	return ""
}

func (s *scanner) matchAround(at int) string {
	start, end := max(0, at-reach), min(len(s.window), at+reach)
	// Logs often speak of memory with nothing wrong, and the expression is slow.
	if !slices.ContainsFunc(troubleWords, func(word string) bool { return bytes.Contains(s.lower[start:end], []byte(word)) }) {
		return ""
	}
	for _, span := range exhaustion().FindAllIndex(s.window[start:end], -1) {
		// A match that lacks the keyword may have been cut off at the edge of this range. One that has
		// "test" in it is a test's name, such as test_out_of_memory.
		if from, to := start+span[0], start+span[1]; from <= at && at < to && !bytes.Contains(s.lower[from:to], []byte("test")) {
			return string(s.window[from:to])
		}
	}
	return ""
}

// troubleWords has another word from each form.
var troubleWords = []string{"out", "fail", "error", "unable", "not", "insufficient", "less", "exhausted", "exceeded"}
