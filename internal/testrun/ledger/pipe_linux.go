package ledger

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// pipe is the named pipe on which an entry's owner listens. Its methods accept nil.
type pipe struct {
	file    *os.File
	raw     syscall.RawConn
	receive func(line []byte)
	mu      sync.Mutex // orders the readers
}

// listen creates an entry's pipe, and passes each line that arrives to receive.
func (f *folder) listen(id string, receive func(line []byte)) (*pipe, error) {
	name := id + pipeSuffix
	f.remove(name)
	if err := unix.Mkfifoat(f.fd, name, 0o600); err != nil {
		return nil, err
	}
	fd, _, err := f.open(name, unix.O_RDWR, unix.S_IFIFO)
	if err != nil {
		return nil, err
	}
	p := &pipe{file: os.NewFile(uintptr(fd), name), receive: receive}
	if err = unix.Fchmod(fd, 0o622); err == nil {
		p.raw, err = p.file.SyscallConn()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	go func() {
		_ = p.raw.Read(func(fd uintptr) bool {
			p.readAll(fd)
			return false
		})
	}()
	return p, nil
}

// hasPipe reports whether others can still reach the pipe.
func (f *folder) hasPipe(id string, p *pipe) bool { return p != nil && f.holds(id+pipeSuffix, p.file) }

// flush returns once every line that was sent before has been received.
func (p *pipe) flush() {
	if p != nil {
		_ = p.raw.Control(p.readAll)
	}
}

func (p *pipe) readAll(fd uintptr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var buffer [4096]byte // PIPE_BUF: no line is longer
	var partial []byte    // Lines are written whole, so what remains at the end is garbage.
	for {
		count, _ := unix.Read(int(fd), buffer[:])
		if count <= 0 {
			return
		}
		lines := bytes.Split(append(partial, buffer[:count]...), []byte("\n"))
		partial = lines[len(lines)-1]
		for _, line := range lines[:len(lines)-1] {
			p.receive(line)
		}
	}
}

func (p *pipe) close() {
	if p != nil {
		_ = p.file.Close()
	}
}

// send writes a line to an entry's pipe, and reports whether anybody listens. It never blocks.
func (f *folder) send(id string, line []byte) bool {
	fd, _, err := f.open(id+pipeSuffix, unix.O_WRONLY, unix.S_IFIFO)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	_, err = unix.Write(fd, line)
	return !errors.Is(err, unix.EPIPE)
}

// watch calls ended when an entry's owner stops listening, unless stop is called first. It returns
// nil if the owner cannot be watched.
func (f *folder) watch(id string, ended func()) (stop func()) {
	fd, _, err := f.open(id+pipeSuffix, unix.O_WRONLY, unix.S_IFIFO)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), id)
	go func() {
		raw, err := file.SyscallConn()
		if err != nil {
			return
		}
		// A pipe's write end reports an error when the last reader has gone.
		err = raw.Read(func(fd uintptr) bool {
			count, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0)
			return count > 0
		})
		if err == nil || raw.Control(func(uintptr) {}) == nil {
			ended()
		}
	}()
	return func() { _ = file.Close() }
}
