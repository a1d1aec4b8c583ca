// Package document reads and writes the files that users keep.
//
// Reading forgives what editors and shells add (a byte-order mark, UTF-16, CRLF) and reports every
// fault with its file and line. Writing is atomic: a failure leaves the old file whole.
package document

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf16"

	"github.com/gpuci/gpuci/internal/size"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 * size.GiB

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
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, tooLarge(path)
	}
	return ReadTextFrom(path, file)
}

// ReadTextFrom is ReadText for a stream; name stands for the path in errors.
func ReadTextFrom(name string, stream io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, MaxBytes+1))
	if err != nil {
		return nil, fileError(name, err)
	}
	if len(data) > MaxBytes {
		return nil, tooLarge(name)
	}
	return Decode(data), nil
}

func tooLarge(path string) error {
	return Errorf(path, 0, "the file is larger than the limit of %s", size.FormatMiB(MaxBytes/size.MiB))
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
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		data = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		data = fromUTF16(data, binary.BigEndian)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.IndexByte(data, '\r') < 0 {
		return data
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// LineAt returns the number of the line that holds a byte offset.
func LineAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:max(0, min(offset, int64(len(data))))], []byte("\n"))
}
