package collect

import (
	"archive/zip"
	"bytes"
	"io"
	"path"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// bazelArchive is where Bazel 7 and earlier pack a test's undeclared outputs.
const bazelArchive = "outputs.zip"

// Limits on what is unpacked into memory.
const (
	maxRecordBytes = 16 * size.MiB
	maxNestedBytes = 1 * size.GiB
)

func (m *Measurements) readArchiveFile(name string) error {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return fileError(name, err)
	}
	defer func() { _ = archive.Close() }()
	return m.readArchive(name, &archive.Reader, true)
}

// readArchive looks one archive deep, for a bazel-testlogs that a CI system has zipped again.
func (m *Measurements) readArchive(name string, archive *zip.Reader, outer bool) error {
	for _, file := range archive.File {
		member := strings.ReplaceAll(file.Name, `\`, "/") // as Windows' own tools write it
		before := len(m.Records)
		var err error
		switch {
		case strings.HasPrefix(member, "__MACOSX/"):
			continue
		case record.IsFileName(member):
			err = m.readPacked(name+"/"+member, file)
		case outer && path.Base(member) == bazelArchive:
			err = m.readNested(name+"/"+member, file)
		default:
			continue
		}
		if err != nil {
			return err
		}
		markSkips(m.Records[before:], archive, member)
	}
	return nil
}

func (m *Measurements) readPacked(name string, file *zip.File) error {
	data, err := unpack(name, file, maxRecordBytes)
	if err != nil {
		return err
	}
	return m.decodeRecord(name, document.Decode(data))
}

func (m *Measurements) readNested(name string, file *zip.File) error {
	data, err := unpack(name, file, maxNestedBytes)
	if err != nil {
		return err
	}
	nested, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return fileError(name, err)
	}
	return m.readArchive(name, nested, false)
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
