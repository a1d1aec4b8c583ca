package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
)

// files are one owner's entry and pipe. They are written only through descriptors that were opened
// as the files were created.
type files struct {
	entry  *os.File
	lock   *os.File // the entry again, read-only and locked, for the test to inherit
	length int
	pipe   *pipe
}

// save writes the entry, and first creates whatever is missing. It reports whether anything was. The
// pipe comes last, so that an owner that is suspended half way does not look like a damaged entry.
func (o *files) save(f *folder, entry *Entry, in *inbox) (created bool, err error) {
	if name := entry.ID + entrySuffix; !f.holds(name, o.entry) {
		closeAll(o.entry, o.lock)
		f.remove(name)
		created, o.length = true, 0
		o.entry, o.lock, err = f.createLocked(name)
	}
	if err == nil {
		err = overwrite(o.entry, &o.length, entry)
	}
	if err == nil && !f.hasPipe(entry.ID, o.pipe) {
		o.pipe.close()
		created = true
		o.pipe, err = f.listen(entry.ID, in.receive)
		in.readFrom(o.pipe)
	}
	if err != nil {
		return created, folderError(f.path, err)
	}
	return created, nil
}

// overwrite replaces a file's JSON in one system call, padded over the old text, so that a death
// leaves one version or the other.
func overwrite(file *os.File, length *int, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	padded := slices.Concat(data, bytes.Repeat([]byte(" "), max(0, *length-len(data))))
	if _, err := file.WriteAt(padded, 0); err != nil {
		return errors.Unwrap(err)
	}
	*length = len(data)
	return file.Truncate(int64(len(data)))
}

// beat shows that the owner is running, and reports whether its files are still in the folder. It
// writes the entry's first byte again, which needs no lock.
func (o *files) beat(path, id string) bool {
	f, err := openFolder(path)
	if err != nil {
		return false
	}
	defer f.close()
	if !f.holds(id+entrySuffix, o.entry) || !f.hasPipe(id, o.pipe) {
		return false
	}
	_, err = o.entry.WriteAt([]byte("{"), 0)
	return err == nil
}

// withdraw ends the entry even if a leaked child has inherited its lock, and the folder is out of reach.
func (o *files) withdraw() {
	o.pipe.close()
	if o.lock != nil {
		unlockFile(o.lock)
	}
	closeAll(o.entry, o.lock)
	*o = files{}
}

func closeAll(open ...*os.File) {
	for _, file := range open {
		if file != nil {
			_ = file.Close()
		}
	}
}
