package process

import (
	"os"

	"golang.org/x/sys/unix"
)

// outputPipe returns a pipe whose read end obeys deadlines.
func outputPipe() (reader, writer *os.File, err error) { return os.Pipe() }

// Unread returns how many bytes wait in a pipe or socket.
func Unread(pipe *os.File) int64 {
	var count uint32
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { count, _ = unix.IoctlGetUint32(int(fd), unix.TIOCINQ) })
	}
	return int64(count)
}

// hungUp reports whether every writer of a pipe has closed it.
func hungUp(pipe *os.File) bool {
	poll := []unix.PollFd{{Fd: int32(pipe.Fd())}}
	_, err := unix.Poll(poll, 0)
	return err == nil && poll[0].Revents&unix.POLLHUP != 0
}
