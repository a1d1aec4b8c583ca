// Package document reads and writes the files that users keep.
//
// Reading forgives what editors and shells add (a byte-order mark, UTF-16, CRLF) and reports every
// fault with its file and line. Writing is atomic: a failure leaves the old file whole.
package document

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuci/gpuci/internal/size"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 * size.GiB

// startBytes is how much of a file Format.CheckStart sees.
const startBytes = 64 * size.KiB

// Error is a fault in a file. Line starts at 1, and is 0 when the fault has no line.
type Error struct {
	Path string
	Line int
	Err  error
}

// Errorf returns an *Error for a line of a file.
func Errorf(path string, line int, format string, args ...any) error {
	return &Error{Path: path, Line: line, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// ReadText returns a file's content as Decode does. Its error is an *Error, which matches
// fs.ErrNotExist for a missing file.
func ReadText(path string) ([]byte, error) { return Format{}.Read(path) }

// ReadTextFrom is ReadText for a stream; name stands for the path in errors.
func ReadTextFrom(name string, stream io.Reader) ([]byte, error) {
	return Format{}.ReadStream(name, stream)
}

// Format says what a kind of file looks like, so that a wrong file is refused without being read
// whole. The zero value accepts any file of up to MaxBytes.
type Format struct {
	// MaxBytes is the size of the largest such file: a whole number of MiB, or 0 for the default.
	MaxBytes int64
	// CheckStart, if set, is given the start of a long file as text, and returns why it is wrong.
	CheckStart func(start []byte) error
}

// Read is ReadText for a file of this format.
func (f Format) Read(path string) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer func() { _ = file.Close() }()
	var length int64
	if info, err := file.Stat(); err == nil {
		length = info.Size()
	}
	return f.read(path, file, length)
}

// ReadStream is Read for a stream; name stands for the path in errors.
func (f Format) ReadStream(name string, stream io.Reader) ([]byte, error) {
	return f.read(name, stream, 0)
}

// read takes the stream's length where that is known, and otherwise 0.
func (f Format) read(name string, stream io.Reader, length int64) ([]byte, error) {
	limit := cmp.Or(f.MaxBytes, MaxBytes)
	tooLarge := Errorf(name, 0, "the file is larger than the limit of %s", size.FormatMiB(limit/size.MiB))
	if length > limit {
		return nil, tooLarge
	}
	var data bytes.Buffer
	if _, err := data.ReadFrom(io.LimitReader(stream, startBytes)); err != nil {
		return nil, fileError(name, err)
	}
	if data.Len() < startBytes { // A file this short gets its parser's more exact message.
		return Decode(data.Bytes()), nil
	}
	if f.CheckStart != nil {
		if err := f.CheckStart(Decode(data.Bytes())); err != nil {
			return nil, &Error{Path: name, Line: 1, Err: err}
		}
	}
	data.Grow(int(length))
	if _, err := data.ReadFrom(io.LimitReader(stream, limit+1-startBytes)); err != nil {
		return nil, fileError(name, err)
	}
	if int64(data.Len()) > limit {
		return nil, tooLarge
	}
	return Decode(data.Bytes()), nil
}

// fileError names the user's path once, and never a temporary file.
func fileError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	return &Error{Path: path, Err: err}
}

// Decode drops a byte-order mark, converts UTF-16 that has one, and ends every line with LF alone.
func Decode(data []byte) []byte {
	// The decoders replace what they cannot read, so they never fail.
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if bytes.IndexByte(data, '\r') < 0 {
		return data
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// LineAt returns the number of the line that holds a byte offset.
func LineAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:max(0, min(offset, int64(len(data))))], []byte("\n"))
}
