// Package exit holds what every command promises its caller: exit statuses and the version.
package exit

import (
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/internal/document"
)

// Version is the release that --version prints.
const Version = "0.1.0"

// Exit statuses.
const (
	OK       = 0
	No       = 1 // the answer is no: tests failed, rules are stale, the card is slow
	Usage    = 2 // bad usage or bad input
	NoAnswer = 3 // no driver, a lost or busy GPU, an inconclusive measurement
	Corrupt  = 4 // bench read back wrong data

	Wrapper       = 125 // the wrapper's own failure
	CannotExecute = 126
	NotFound      = 127
)

// Error asks for an exit status. With a nil Err the command has already said why.
type Error struct {
	Status int
	Err    error
}

func (e *Error) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// With gives an error an exit status. It returns nil for nil.
func With(status int, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Status: status, Err: err}
}

// Usagef returns an error for bad usage or bad input.
func Usagef(format string, args ...any) error {
	return With(Usage, fmt.Errorf(format, args...))
}

// Silently asks for a status with no message. It returns nil for OK.
func Silently(status int) error {
	if status == OK {
		return nil
	}
	return &Error{Status: status}
}

// StatusOf maps an error to a status: the one it asks for, Usage for a fault in a file, and
// otherwise NoAnswer.
func StatusOf(err error) int {
	if err == nil {
		return OK
	}
	if asked, ok := errors.AsType[*Error](err); ok {
		return asked.Status
	}
	if _, ok := errors.AsType[*document.Error](err); ok {
		return Usage
	}
	return NoAnswer
}
