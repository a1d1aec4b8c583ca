package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/exit"
)

// asWheel returns the entries of a wheel that is named gpuci-VERSION-PYTHON-ABI-PLATFORM.whl. It adds
// the WHEEL and RECORD files, writes the version into METADATA, and puts the .dist-info folder last,
// as the format recommends.
func asWheel(filename string, entries []entry) ([]entry, error) {
	fields := strings.Split(strings.TrimSuffix(filename, ".whl"), "-")
	if len(fields) != 5 || fields[1] != exit.Version {
		return nil, fmt.Errorf("%s is not named as a wheel of version %s, which the program reports", filename, exit.Version)
	}
	info := fields[0] + "-" + fields[1] + ".dist-info/"
	var code, metadata []entry
	for _, e := range entries {
		if e.name == info+"METADATA" {
			e.content = bytes.ReplaceAll(e.content, []byte("@VERSION@"), []byte(exit.Version))
		}
		if strings.HasPrefix(e.name, info) {
			metadata = append(metadata, e)
		} else {
			code = append(code, e)
		}
	}
	description := []byte("Wheel-Version: 1.0\nGenerator: gpuci\nRoot-Is-Purelib: false\n")
	for platform := range strings.SplitSeq(fields[4], ".") {
		description = fmt.Appendf(description, "Tag: %s-%s-%s\n", fields[2], fields[3], platform)
	}
	entries = slices.Concat(code, metadata, []entry{{name: info + "WHEEL", content: description}})
	list, err := record(entries, info+"RECORD")
	return append(entries, list), err
}

// record returns the file that lists each entry's hash and size, and itself with neither.
func record(entries []entry, name string) (entry, error) {
	var rows [][]string
	for _, e := range entries {
		sum := sha256.Sum256(e.content)
		rows = append(rows, []string{e.name, "sha256=" + base64.RawURLEncoding.EncodeToString(sum[:]), strconv.Itoa(len(e.content))})
	}
	var text bytes.Buffer
	err := csv.NewWriter(&text).WriteAll(append(rows, []string{name, "", ""}))
	return entry{name: name, content: text.Bytes()}, err
}
