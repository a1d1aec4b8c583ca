package document

import (
	"bytes"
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

// ReadFile is os.ReadFile for a file that others may be replacing.
func ReadFile(path string) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil {
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	_, err = data.ReadFrom(file)
	return data.Bytes(), err
}
