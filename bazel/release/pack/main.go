// Command pack writes a .tar.gz or .zip whose bytes depend only on the names and contents of its files.
//
// Usage: pack OUTPUT [NAME SOURCE]...
//
// Entries are sorted by name, belong to root, and carry one fixed time. A file that is an ELF
// object or starts with "#!" is executable. A source that is given several times is stored once,
// and its other names are hard links; a .zip has no links, and holds copies.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// epoch is not zero, because tar warns about that time as implausible.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pack:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args)%2 != 1 {
		return errors.New("usage: pack OUTPUT [NAME SOURCE]")
	}
	sources := map[string]string{}
	for pair := range slices.Chunk(args[1:], 2) {
		if other, ok := sources[pair[0]]; ok {
			return fmt.Errorf("both %s and %s would be stored as %s", other, pair[1], pair[0])
		}
		sources[pair[0]] = pair[1]
	}
	out, err := os.Create(args[0])
	if err != nil {
		return err
	}
	write := writeTar
	if filepath.Ext(args[0]) == ".zip" {
		write = writeZip
	}
	return errors.Join(write(out, sources), out.Close())
}

func writeZip(w io.Writer, sources map[string]string) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		content, err := os.ReadFile(sources[name])
		if err != nil {
			return err
		}
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: epoch})
		if err != nil {
			return err
		}
		if _, err := entry.Write(content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeTar(w io.Writer, sources map[string]string) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	storedAs := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		if err := add(archive, name, source, storedAs[source]); err != nil {
			return err
		}
		storedAs[source] = cmp.Or(storedAs[source], name)
	}
	return errors.Join(archive.Close(), zipped.Close())
}

// add stores a source, or a link to it if it has been stored under another name.
func add(archive *tar.Writer, name, source, storedAs string) error {
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(content)), ModTime: epoch}
	// The source's own mode says nothing: Bazel makes every output executable.
	if bytes.HasPrefix(content, []byte("\x7fELF")) || bytes.HasPrefix(content, []byte("#!")) {
		header.Mode = 0o755
	}
	if storedAs != "" {
		header.Typeflag, header.Linkname, header.Size, content = tar.TypeLink, storedAs, 0, nil
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
