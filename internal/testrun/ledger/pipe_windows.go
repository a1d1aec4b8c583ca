package ledger

// Windows keeps its named pipes outside the file system, where the ledger's folder has no say. So here
// an entry's pipe is a file to which senders append, and a named event that tells its owner to read on.

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/windows"
)

const (
	// eventAccess lets every signed-in user set the event and wait for it.
	eventAccess = "D:(A;;GA;;;AU)(A;;GA;;;SY)"
	// pipePollMilliseconds is for senders that cannot see the event, such as those in another container.
	pipePollMilliseconds = 250
)

func eventName(id string) *uint16 { return widePath(`Global\gpuci-` + id) }

// pipe is where an entry's owner listens. Its methods accept nil.
type pipe struct {
	file    *os.File
	event   windows.Handle
	receive func(line []byte)

	mu      sync.Mutex // orders the readers
	partial []byte
	closed  bool
}

// listen creates an entry's pipe, and passes each line that arrives to receive.
func (f *folder) listen(id string, receive func(line []byte)) (*pipe, error) {
	access, err := securityAttributes(eventAccess)
	if err != nil {
		return nil, err
	}
	event, err := windows.CreateEvent(access, 0, 0, eventName(id))
	if event == 0 { // There is an error too if the entry's last pipe still has the event.
		return nil, err
	}
	f.remove(id + pipeSuffix)
	file, err := f.open(id+pipeSuffix, windows.GENERIC_READ, shareAll, windows.CREATE_NEW)
	if err != nil {
		_ = windows.CloseHandle(event)
		return nil, err
	}
	p := &pipe{file: file, event: event, receive: receive}
	go func() {
		for p.readAll() {
			_, _ = windows.WaitForSingleObject(event, pipePollMilliseconds)
		}
		_ = windows.CloseHandle(event)
	}()
	return p, nil
}

// hasPipe reports whether others can still reach the pipe.
func (f *folder) hasPipe(id string, p *pipe) bool { return p != nil && f.holds(id+pipeSuffix, p.file) }

// flush returns once every line that was sent before has been received.
func (p *pipe) flush() {
	if p != nil {
		p.readAll()
	}
}

// readAll reports whether the pipe is still open.
func (p *pipe) readAll() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	data, _ := io.ReadAll(p.file)
	lines := bytes.Split(append(p.partial, data...), []byte("\n"))
	p.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		p.receive(line)
	}
	return !p.closed
}

func (p *pipe) close() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.closed = true
		_, _ = p.file.Close(), windows.SetEvent(p.event)
	}
}

const appending = windows.FILE_APPEND_DATA | windows.SYNCHRONIZE

// hasListener reports whether an entry's owner lives. Only the owner reads the pipe, so that is the
// case exactly if the pipe cannot be opened without letting others read.
func (f *folder) hasListener(id string) bool {
	file, err := f.open(id+pipeSuffix, appending, shareAll&^windows.FILE_SHARE_READ, windows.OPEN_EXISTING)
	closeAll(file)
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}

// send writes a line to an entry's pipe, and reports whether anybody listens. It never blocks.
func (f *folder) send(id string, line []byte) bool {
	if !f.hasListener(id) {
		return false
	}
	file, err := f.open(id+pipeSuffix, appending, shareAll, windows.OPEN_EXISTING)
	if err != nil {
		return false
	}
	_, _ = file.Write(line)
	_ = file.Close()
	if event, err := windows.OpenEvent(windows.EVENT_MODIFY_STATE, false, eventName(id)); err == nil {
		_, _ = windows.SetEvent(event), windows.CloseHandle(event)
	}
	return true
}

// watch calls ended when an entry's owner stops listening, unless stop is called first. It polls, which
// costs one call where a waiter's own attempt would read every entry.
func (f *folder) watch(id string, ended func()) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for listening := true; listening; listening = f.hasListener(id) {
			select {
			case <-stopped:
				return
			case <-time.After(pipePollMilliseconds * time.Millisecond):
			}
		}
		ended()
	}()
	return sync.OnceFunc(func() { close(stopped) })
}
