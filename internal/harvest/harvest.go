// Package harvest finds the measurements that test runs leave behind.
//
// A source is a folder such as bazel-testlogs, a zip archive, or one file. Folders and archives
// yield only files named as records are; a file that is named directly may also be a profile, the
// runner's results.json or Paddle's ut_mem_map.json.
// Any malformed measurement is an error that names its file and line.
package harvest

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/profile"
	"github.com/gpuci/gpuci/internal/record"
	"github.com/gpuci/gpuci/internal/size"
)

// bazelArchive is where Bazel 7 and earlier pack a test's undeclared outputs.
const bazelArchive = "outputs.zip"

// Limits on what is unpacked into memory.
const (
	maxRecordBytes = 16 * size.MiB
	maxNestedBytes = 1 * size.GiB
)

// Crop is what some sources held.
type Crop struct {
	Records  []*record.Record
	Profiles []*profile.Profile
}

// Read reads the sources.
func Read(sources ...string) (*Crop, error) {
	crop := new(Crop)
	for _, source := range sources {
		if err := crop.read(source); err != nil {
			return nil, err
		}
	}
	return crop, nil
}

// Records returns the records alone.
func Records(sources ...string) ([]*record.Record, error) {
	crop, err := Read(sources...)
	if err != nil {
		return nil, err
	}
	return crop.Records, nil
}

// Empty reports whether nothing was found.
func (c *Crop) Empty() bool {
	return len(c.Records)+len(c.Profiles) == 0
}

func (c *Crop) String() string {
	return fmt.Sprintf("%d records and %d profiles", len(c.Records), len(c.Profiles))
}

// AddTo folds everything into a profile.
func (c *Crop) AddTo(p *profile.Profile) {
	for _, other := range c.Profiles {
		p.Merge(other)
	}
	p.Add(c.Records...)
}

// IsCarrier reports whether a file's name is that of a record, or of an archive that may hold some.
func IsCarrier(name string) bool {
	return record.IsFileName(name) || filepath.Base(name) == bazelArchive
}

func (c *Crop) read(source string) error {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return fileError(source, err)
	case info.IsDir():
		return c.readFolder(source)
	case strings.EqualFold(filepath.Ext(source), ".zip"):
		return c.readArchiveFile(source)
	}
	data, err := document.ReadText(source)
	if err != nil {
		return err
	}
	return c.decode(source, data)
}

// readFolder follows a link at the root, as bazel-testlogs is one, and links to files below it.
func (c *Crop) readFolder(folder string) error {
	return filepath.WalkDir(folder+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fileError(name, err)
		}
		if entry.IsDir() || !IsCarrier(name) {
			return nil
		}
		return c.read(name)
	})
}

func (c *Crop) readArchiveFile(name string) error {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return fileError(name, err)
	}
	defer func() { _ = archive.Close() }()
	return c.readArchive(name, &archive.Reader, true)
}

// readArchive looks one archive deep, for a bazel-testlogs that a CI system has zipped again.
func (c *Crop) readArchive(name string, archive *zip.Reader, outer bool) error {
	for _, file := range archive.File {
		inner := name + "/" + file.Name
		switch {
		case strings.HasPrefix(file.Name, "__MACOSX/"):
		case record.IsFileName(file.Name):
			data, err := unpack(inner, file, maxRecordBytes)
			if err != nil {
				return err
			}
			if err := c.decodeRecord(inner, document.Decode(data)); err != nil {
				return err
			}
		case outer && path.Base(file.Name) == bazelArchive:
			if err := c.readNested(inner, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Crop) readNested(name string, file *zip.File) error {
	data, err := unpack(name, file, maxNestedBytes)
	if err != nil {
		return err
	}
	nested, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return fileError(name, err)
	}
	return c.readArchive(name, nested, false)
}

func unpack(name string, file *zip.File, limit uint64) ([]byte, error) {
	// The reader fails if the content is longer than its header says.
	if file.UncompressedSize64 > limit {
		return nil, document.Errorf(name, 0, "it is larger than the limit of %d MiB", limit/size.MiB)
	}
	reader, err := file.Open()
	if err != nil {
		return nil, fileError(name, err)
	}
	defer func() { _ = reader.Close() }()
	data, err := io.ReadAll(reader)
	if err != nil {
		return nil, fileError(name, err)
	}
	return data, nil
}

func fileError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &document.Error{Path: name, Err: err}
}
