package process

import (
	"io"
	"os"
)

// Rewinder notes where a command's input stands. Its result puts the input back for a second run,
// and reports false if the first may have consumed some for good.
func Rewinder(input *os.File) func() bool {
	if input == nil {
		return func() bool { return true }
	}
	info, err := input.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return func() bool { return true } // A terminal, /dev/null or nothing.
	}
	// Windows lets a pipe seek, to no effect.
	if offset, err := input.Seek(0, io.SeekCurrent); err == nil && info.Mode()&os.ModeNamedPipe == 0 {
		return func() bool {
			_, err := input.Seek(offset, io.SeekStart)
			return err == nil
		}
	}
	// A pipe cannot say what went through it. It is taken as unread if it holds as much as before
	// and its writer has neither come nor gone.
	unread, closed := Unread(input), hungUp(input)
	return func() bool { return Unread(input) == unread && (unread > 0 || hungUp(input) == closed) }
}
