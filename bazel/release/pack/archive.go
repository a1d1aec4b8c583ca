package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"time"
)

// epoch is the time of every entry. It is not zero, because tar warns about that time as implausible.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// An entry is a file in an archive.
type entry struct {
	name    string
	content []byte
	sameAs  string // the name of an earlier entry with the same source, if there is one
}

// mode makes ELF objects and scripts executable. The source's own mode says nothing, since Bazel
// makes every output executable.
func (e entry) mode() fs.FileMode {
	if bytes.HasPrefix(e.content, []byte("\x7fELF")) || bytes.HasPrefix(e.content, []byte("#!")) {
		return 0o755
	}
	return 0o644
}

func writeZip(w io.Writer, entries []entry) error {
	archive := zip.NewWriter(w)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate, Modified: epoch}
		header.SetMode(e.mode())
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(e.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeTar(w io.Writer, entries []entry) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: int64(e.mode()), Size: int64(len(e.content)), ModTime: epoch}
		if e.sameAs != "" {
			header.Typeflag, header.Linkname, header.Size, e.content = tar.TypeLink, e.sameAs, 0, nil
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}
