package main

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/exit"
)

func source(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "source")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAWheelRecordsEachOfItsFiles(t *testing.T) {
	name := "gpuci-" + exit.Version
	info, output := name+".dist-info/", filepath.Join(t.TempDir(), name+"-py3-none-any.whl")
	if err := run([]string{output, info + "METADATA", source(t, "Version: @VERSION@"), "gpuci/bin/gpuci", source(t, "\x7fELF")}); err != nil {
		t.Fatal(err)
	}
	wheel, err := zip.OpenReader(output)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = wheel.Close() }()

	var listed, contents []string
	for _, file := range wheel.File {
		content, err := fs.ReadFile(wheel, file.Name)
		if err != nil {
			t.Fatal(err)
		}
		sum := sha256.Sum256(content)
		listed = append(listed, fmt.Sprintf("%s,sha256=%s,%d\n", file.Name, base64.RawURLEncoding.EncodeToString(sum[:]), len(content)))
		contents = append(contents, string(content))
		if executable := file.Mode()&0o100 != 0; executable != (file.Name == "gpuci/bin/gpuci") {
			t.Errorf("%s has the mode %v", file.Name, file.Mode())
		}
	}
	last := len(listed) - 1
	if want := strings.Join(listed[:last], "") + info + "RECORD,,\n"; contents[last] != want {
		t.Errorf("the last file is\n%s\nwant\n%s", contents[last], want)
	}
	if !slices.Contains(contents, "Version: "+exit.Version) {
		t.Errorf("no file has the version: %q", contents)
	}
}

func TestWrongArgumentsAreRefused(t *testing.T) {
	dir, file := t.TempDir(), source(t, "text")
	for want, args := range map[string][]string{
		"is not named .tar.gz":    {"a.rar"},
		"is not named as a wheel": {"gpuci-0-py3-none-any.whl"},
		"would be stored as same": {"a.zip", "same", file, "same", file},
	} {
		args[0] = filepath.Join(dir, args[0])
		if err := run(args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}
