package document

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

// replace renames a finished file over the old one. renameio does not support Windows.
func replace(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return Rename(file.Name(), path)
}

// Rename is os.Rename for a file that others may be reading. Windows refuses to replace an open file,
// so it waits for the readers, which include virus scanners.
func Rename(from, to string) error {
	return whileBusy(10*time.Second, func() error { return os.Rename(from, to) })
}

// Remove is os.Remove for a file that others may be reading, for whom it waits as Rename does.
func Remove(path string) error {
	return whileBusy(10*time.Second, func() error { return os.Remove(path) })
}

// Open is os.Open for a file that others may be replacing, which Windows refuses for a moment.
func Open(path string) (file *os.File, err error) {
	err = whileBusy(time.Second, func() error {
		file, err = os.Open(path)
		return err
	})
	return file, err
}

// whileBusy repeats a call that fails because of another process's open file. Windows gives one of
// those errors for a lack of permission too, which is why the patience is short.
func whileBusy(patience time.Duration, call func() error) error {
	for start := time.Now(); ; time.Sleep(time.Millisecond + time.Since(start)/50) {
		err := call()
		busy := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !busy || time.Since(start) > patience {
			return err
		}
	}
}
