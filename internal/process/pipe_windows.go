package process

import (
	"crypto/rand"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// outputPipe returns a pipe whose read end obeys deadlines. That takes overlapped I/O, which only a
// named pipe has. It admits one client, which is the write end.
func outputPipe() (reader, writer *os.File, err error) {
	const bufferBytes = 64 << 10
	name := `\\.\pipe\gpuci-` + rand.Text()
	server, err := windows.CreateNamedPipe(windows.StringToUTF16Ptr(name),
		windows.PIPE_ACCESS_INBOUND|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_REJECT_REMOTE_CLIENTS, 1, bufferBytes, bufferBytes, 0, nil)
	if err != nil {
		return nil, nil, err
	}
	client, err := windows.CreateFile(windows.StringToUTF16Ptr(name), windows.GENERIC_WRITE|windows.FILE_READ_ATTRIBUTES, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		_ = windows.CloseHandle(server)
		return nil, nil, err
	}
	return os.NewFile(uintptr(server), name), os.NewFile(uintptr(client), name), nil
}

func peek(pipe *os.File) (count uint32, err error) {
	if raw, rawErr := pipe.SyscallConn(); rawErr == nil {
		_ = raw.Control(func(handle uintptr) {
			if ok, _, failure := peekNamedPipe.Call(handle, 0, 0, 0, uintptr(unsafe.Pointer(&count)), 0); ok == 0 {
				err = failure
			}
		})
	}
	return count, err
}

// Unread returns how many bytes wait in a pipe.
func Unread(pipe *os.File) int64 {
	count, _ := peek(pipe)
	return int64(count)
}

// hungUp reports whether every writer of an empty pipe has closed it.
func hungUp(pipe *os.File) bool {
	_, err := peek(pipe)
	return errors.Is(err, windows.ERROR_BROKEN_PIPE)
}
