package document

import (
	"errors"
	"os"
	"path/filepath"
)

// WriteFile replaces a file atomically. It keeps the old file's permissions, and writes through a
// symbolic link instead of replacing it. A device or pipe, such as /dev/stdout, is written directly.
func WriteFile(path string, data []byte) error {
	if err := write(path, data); err != nil {
		return fileError(path, err)
	}
	return nil
}

func write(path string, data []byte) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return replace(path, data)
	case info.IsDir():
		return errors.New("is a folder")
	case !info.Mode().IsRegular():
		return os.WriteFile(path, data, 0o666)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return replace(target, data)
}
