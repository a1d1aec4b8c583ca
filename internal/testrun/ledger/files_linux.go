package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// files are one owner's two files in the folder. They are written only through descriptors that
// were opened as they were created.
type files struct {
	id     string
	entry  *os.File
	lock   *os.File // the entry again, read-only and locked, for the test to inherit
	length int
	pipe   *os.File
}

// save writes the entry, and first creates whatever is missing. It reports whether anything was.
func (o *files) save(f *folder, entry *Entry, inbox *inbox) (created bool, err error) {
	if !f.holds(o.id+entrySuffix, o.entry) {
		created, err = true, o.createEntry(f)
	}
	if err == nil && !f.holds(o.id+pipeSuffix, o.pipe) {
		if created, err = true, o.createPipe(f); err == nil {
			inbox.listen(o.pipe)
		}
	}
	if err == nil {
		err = o.write(entry)
	}
	if err != nil {
		return created, folderError(f.Name(), err)
	}
	return created, nil
}

func (o *files) createEntry(f *folder) error {
	name := o.id + entrySuffix
	closeAll(o.entry, o.lock)
	o.entry, o.lock, o.length = nil, nil, 0
	f.remove(name)
	fd, created, err := f.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, unix.S_IFREG)
	if err != nil {
		return err
	}
	o.entry = fileOf(fd, name)
	lock, opened, err := f.open(name, unix.O_RDONLY, unix.S_IFREG)
	if err != nil {
		return err
	}
	o.lock = fileOf(lock, name)
	if opened.Ino != created.Ino {
		return errNotOurs
	}
	return errors.Join(unix.Fchmod(fd, 0o644), unix.Flock(lock, unix.LOCK_EX|unix.LOCK_NB))
}

// fileOf keeps a regular file away from the runtime's poller.
func fileOf(fd int, name string) *os.File {
	_ = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), name)
}

func (o *files) createPipe(f *folder) error {
	name := o.id + pipeSuffix
	closeAll(o.pipe)
	o.pipe = nil
	f.remove(name)
	if err := unix.Mkfifoat(f.fd, name, 0o600); err != nil {
		return err
	}
	fd, _, err := f.open(name, unix.O_RDWR, unix.S_IFIFO)
	if err != nil {
		return err
	}
	o.pipe = os.NewFile(uintptr(fd), name)
	return unix.Fchmod(fd, 0o622)
}

// write is one system call, padded over the old text, so that a death leaves one version or the other.
func (o *files) write(entry *Entry) error {
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	data = append(data, bytes.Repeat([]byte(" "), max(0, o.length-len(data)))...)
	if _, err := o.entry.WriteAt(data, 0); err != nil {
		return errors.Unwrap(err)
	}
	o.length = len(data)
	return o.entry.Truncate(int64(o.length))
}

// withdraw ends the entry even if a leaked child has inherited its lock, and the folder is out of reach.
func (o *files) withdraw() {
	if o.lock != nil {
		_ = unix.Flock(int(o.lock.Fd()), unix.LOCK_UN)
	}
	closeAll(o.entry, o.lock, o.pipe)
	o.entry, o.lock, o.pipe = nil, nil, nil
}

func closeAll(open ...*os.File) {
	for _, file := range open {
		if file != nil {
			_ = file.Close()
		}
	}
}
