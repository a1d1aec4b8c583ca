package process

import (
	"errors"
	"io"
	"os"
	"reflect"
	"runtime"
	"sync"
	"time"
)

// streams are a command's three standard files, and the pipes behind those that are not the caller's.
type streams struct {
	files   [3]*os.File
	opened  []*os.File // to close once the child has its own copies
	pipes   []*os.File // read ends
	copying sync.WaitGroup
}

func openStreams(command Command) (*streams, error) {
	s := new(streams)
	var errs [3]error
	if s.files[0] = command.Stdin; command.Stdin == nil {
		s.files[0], errs[0] = s.null()
	}
	s.files[1], errs[1] = s.output(command.Stdout)
	if s.files[2] = s.files[1]; !SameWriter(command.Stdout, command.Stderr) {
		s.files[2], errs[2] = s.output(command.Stderr)
	}
	if err := errors.Join(errs[:]...); err != nil {
		s.handedOver()
		return nil, err
	}
	return s, nil
}

// SameWriter reports whether two writers are one, or are files that lead to the same place.
func SameWriter(a, b io.Writer) bool {
	if a == nil || b == nil || !reflect.ValueOf(a).Comparable() {
		return a == nil && b == nil
	}
	fileA, isFileA := a.(*os.File)
	fileB, isFileB := b.(*os.File)
	if !isFileA || !isFileB {
		return a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	if runtime.GOOS == "windows" && errA == nil && infoA.Mode()&os.ModeNamedPipe != 0 {
		return fileA == fileB // There, os.SameFile takes all pipes for one.
	}
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (s *streams) null() (*os.File, error) {
	file, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err == nil {
		s.opened = append(s.opened, file)
	}
	return file, err
}

func (s *streams) output(to io.Writer) (*os.File, error) {
	if to == nil {
		return s.null()
	}
	if file, ok := to.(*os.File); ok {
		return file, nil
	}
	reader, writer, err := outputPipe()
	if err != nil {
		return nil, err
	}
	s.opened, s.pipes = append(s.opened, writer), append(s.pipes, reader)
	s.copying.Add(1)
	go s.carry(reader, to)
	return writer, nil
}

// carry copies a pipe until finish interrupts it. If the writer fails it closes the pipe, so that
// the command notices as it would have by itself.
func (s *streams) carry(pipe *os.File, to io.Writer) {
	defer func() { _ = pipe.Close() }()
	_, err := io.Copy(to, pipe)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		s.copying.Done()
		return
	}
	_ = pipe.SetReadDeadline(time.Time{})
	_, _ = io.CopyN(to, pipe, Unread(pipe))
	s.copying.Done()
	_, _ = io.Copy(io.Discard, pipe)
}

// handedOver closes this process's copies of the files that were opened for the child.
func (s *streams) handedOver() {
	for _, file := range s.opened {
		_ = file.Close()
	}
}

// finish delivers what the pipes hold now, without waiting for their writers to close them.
func (s *streams) finish() {
	for _, pipe := range s.pipes {
		_ = pipe.SetReadDeadline(time.Now())
	}
	s.pipes = nil
	s.copying.Wait()
}
