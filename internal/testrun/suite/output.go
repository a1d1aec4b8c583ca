package suite

import (
	"bufio"
	"bytes"
	"io"
	"strings"
)

// A test may print gigabytes, so its output is searched as a stream and never held whole.

// bufferBytes is how much output is in memory at a time.
const bufferBytes = 64 << 10

// lineReader turns output into the text that CTest searches: every line, the last too, ends in one
// line feed with no carriage return before it, and a NUL ends a line.
type lineReader struct {
	source   *bufio.Reader
	returns  int  // Carriage returns that were read, and that are dropped if the line ends next.
	lineOpen bool // The current line has begun.
}

func newLineReader(output io.Reader) *lineReader {
	return &lineReader{source: bufio.NewReader(output)}
}

func (r *lineReader) Read(text []byte) (n int, err error) {
	for n < len(text) {
		c, err := r.source.ReadByte()
		switch {
		case err != nil && !r.lineOpen:
			return n, err
		case err != nil && r.returns > 0:
			c, r.returns = '\r', r.returns-1
		case err != nil || c == '\n' || c == 0:
			c, r.returns, r.lineOpen = '\n', 0, false
		case c == '\r':
			r.returns, r.lineOpen = r.returns+1, true
			continue
		case r.returns > 0:
			_ = r.source.UnreadByte() // It cannot fail straight after a read.
			c, r.returns = '\r', r.returns-1
		default:
			r.lineOpen = true
		}
		text[n] = c
		n++
	}
	return n, nil
}

// firstMatch returns the first of the patterns that is found in the output, which may be nil.
func firstMatch(patterns []pattern, output *io.SectionReader) (pattern, bool) {
	if output == nil {
		output = io.NewSectionReader(nil, 0, 0)
	}
	for _, p := range patterns {
		if p.foundIn(io.NewSectionReader(output, 0, output.Size())) {
			return p, true
		}
	}
	return pattern{}, false
}

func (p pattern) foundIn(output io.Reader) bool {
	if p.re == nil {
		return false
	}
	text := bufio.NewReaderSize(newLineReader(output), bufferBytes)
	// Matching a stream is slow, so go straight to the first place where a match could begin. That
	// would change the meaning of a ^.
	if prefix, _ := p.re.LiteralPrefix(); !strings.Contains(p.source, "^") {
		skipTo(text, []byte(prefix[:min(len(prefix), bufferBytes/2)]))
	}
	return p.re.MatchReader(text)
}

// skipTo discards text up to the first occurrence of word, or nearly all of it if there is none.
func skipTo(text *bufio.Reader, word []byte) {
	for {
		window, err := text.Peek(text.Size())
		if at := bytes.Index(window, word); at >= 0 {
			_, _ = text.Discard(at) // What was peeked can always be discarded.
			return
		}
		if err != nil {
			return
		}
		_, _ = text.Discard(len(window) - len(word))
	}
}

// lastLine returns the last line of the output that is not blank.
func lastLine(output *io.SectionReader) []byte {
	if output == nil {
		return nil
	}
	tail := make([]byte, min(output.Size(), bufferBytes))
	n, _ := output.ReadAt(tail, output.Size()-int64(len(tail))) // A short read only shortens the tail.
	tail = bytes.TrimSpace(tail[:n])
	return tail[bytes.LastIndexByte(tail, '\n')+1:]
}
