package record

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
)

const (
	filePrefix = "gpuci-record-"
	fileSuffix = ".json"
)

// IsFileName reports whether a path's last element is one that Write gives a record.
func IsFileName(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, filePrefix) && strings.HasSuffix(name, fileSuffix)
}

// Write saves the record in a folder, which it creates, under a name that no other run has.
func (r *Record) Write(folder string) error {
	data, err := document.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	// The name is new, so there is no old file to protect and no need to wait for the disk.
	path := filepath.Join(folder, fmt.Sprintf("%s%016x%s", filePrefix, rand.Uint64(), fileSuffix))
	partial := path + ".partial"
	if err := os.WriteFile(partial, data, 0o666); err != nil {
		_ = os.Remove(partial)
		return err
	}
	return document.Rename(partial, path)
}

// Decode reads a record from text; path is for errors.
func Decode(path string, data []byte) (*Record, error) {
	r := new(Record)
	if err := document.DecodeJSON(path, data, r); err != nil {
		return nil, err
	}
	if key, err := r.check(); err != nil {
		return nil, &document.Error{Path: path, Line: document.LineOf(data, key), Err: err}
	}
	return r, nil
}

// check returns the first fault, with the key that holds it.
func (r *Record) check() (key string, err error) {
	if r.Test == "" {
		return "test", errors.New(`"test" is missing: this is not a measurement record`)
	}
	if _, err := ParseGroup(string(r.Group)); err != nil {
		return "group", err
	}
	if r.Seconds < 0 {
		return "seconds", errors.New(`"seconds" is negative`)
	}
	for _, card := range r.Cards {
		if card.PeakMiB != nil && *card.PeakMiB < 0 {
			return "cards", errors.New(`"peak_mib" is negative`)
		}
	}
	return "", nil
}
