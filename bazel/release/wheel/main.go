// Command wheel writes a Python wheel whose bytes depend only on the names and contents of its files.
//
// Usage: wheel OUTPUT [NAME SOURCE]...
//
// OUTPUT is named gpuci-VERSION-PYTHON-ABI-PLATFORM.whl. The command adds the WHEEL and RECORD files,
// and the version to METADATA. A file in a folder named bin is executable.
package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/exit"
)

var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "wheel:", err)
		os.Exit(1)
	}
}

func run(args []string) (err error) {
	if len(args)%2 != 1 {
		return errors.New("usage: wheel OUTPUT [NAME SOURCE]")
	}
	fields := strings.Split(strings.TrimSuffix(filepath.Base(args[0]), ".whl"), "-")
	if len(fields) != 5 || fields[1] != exit.Version {
		return fmt.Errorf("%s is not named as a wheel of version %s, which the program reports", args[0], exit.Version)
	}
	files := map[string][]byte{}
	for pair := range slices.Chunk(args[1:], 2) {
		if files[pair[0]], err = os.ReadFile(pair[1]); err != nil {
			return err
		}
	}
	info := fields[0] + "-" + fields[1] + ".dist-info/"
	files[info+"METADATA"] = bytes.ReplaceAll(files[info+"METADATA"], []byte("@VERSION@"), []byte(exit.Version))
	files[info+"WHEEL"] = []byte("Wheel-Version: 1.0\nGenerator: gpuci\nRoot-Is-Purelib: false\n")
	for platform := range strings.SplitSeq(fields[4], ".") {
		files[info+"WHEEL"] = fmt.Appendf(files[info+"WHEEL"], "Tag: %s-%s-%s\n", fields[2], fields[3], platform)
	}
	if files[info+"RECORD"], err = record(files, info+"RECORD"); err != nil {
		return err
	}
	packed, err := pack(files, info)
	if err != nil {
		return err
	}
	return os.WriteFile(args[0], packed, 0o666)
}

// record lists each file's hash and size, and itself with neither.
func record(files map[string][]byte, self string) ([]byte, error) {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sum := sha256.Sum256(files[name])
		rows = append(rows, []string{name, "sha256=" + base64.RawURLEncoding.EncodeToString(sum[:]), strconv.Itoa(len(files[name]))})
	}
	var text bytes.Buffer
	err := csv.NewWriter(&text).WriteAll(append(rows, []string{self, "", ""}))
	return text.Bytes(), err
}

// pack stores the files of the folder info last, as the format recommends.
func pack(files map[string][]byte, info string) ([]byte, error) {
	var code, metadata []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(name, info) {
			metadata = append(metadata, name)
		} else {
			code = append(code, name)
		}
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Concat(code, metadata) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: epoch}
		if header.SetMode(0o644); path.Base(path.Dir(name)) == "bin" {
			header.SetMode(0o755)
		}
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
