package document

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestDecodeForgivesEditors(t *testing.T) {
	for _, text := range []string{
		"é\nb\n", "\ufeffé\r\nb\r\n", "é\rb\r", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\n\x00", "\xfe\xff\x00\xe9\x00\n\x00b\x00\n",
	} {
		if got := string(Decode([]byte(text))); got != "é\nb\n" {
			t.Errorf("Decode(%q) = %q", text, got)
		}
	}
}

func TestJSONErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                                 "f:1: the file is empty",
		"{\n\"version\": 1,\n\"n\": ":         "f:3: malformed or truncated",
		"{\n\"version\": 1,\n\"n\": \"x\"\n}": `f:3: "n" must be a whole number, not string`,
		"{\"n\": [],\n\"version\": 2}":        "f:2: format version 2 is newer",
		"{\"version\": 0}":                    "f:1: there is no format version 0",
		"{\"version\": 1,\n\"t\": \"noon\"}":  `f:2: "noon" is not a time`,
		"{}":                                  `f:1: "version" is missing`,
		"[]":                                  "f:1: the document must be an object",
		"{\"version\": 1}\n}":                 "f:2: malformed",
	} {
		var into struct {
			N int       `json:"n"`
			T time.Time `json:"t"`
		}
		if err := DecodeJSON("f", []byte(text), &into); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLineOf(t *testing.T) {
	data := []byte("{\"a\": {\"b\": 1},\n\"c\": {\n\"x\": \"b\",\n\"b\": 2}}")
	if got := LineOf(data, "c", "b"); got != 4 {
		t.Errorf("c.b is on line %d, want 4", got)
	}
	if got := LineOf(data, "c", "missing"); got != 2 {
		t.Errorf("c.missing is on line %d, want 2", got)
	}
}

func TestMarshalSortsKeysAndKeepsNumbers(t *testing.T) {
	got, err := Marshal(struct {
		Z int64
		A string
	}{1<<62 + 1, "<"})
	if want := "{\n  \"A\": \"<\",\n  \"Z\": 4611686018427387905\n}\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWriteFileKeepsLinksAndPermissions(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(target, nil, 0o600), os.Symlink(target, link), WriteFile(link, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(target)
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o600 || string(data) != "new" {
		t.Errorf("the target holds %q: %v, %v", data, info, err)
	}
}

func TestMissingFilesAreNamedOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "file")
	_, readErr := ReadText(path)
	for _, err := range []error{readErr, WriteFile(path, nil)} {
		if !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), "absent") != 1 {
			t.Errorf("got %v", err)
		}
	}
}

// endless counts what is read of a stream that never ends.
type endless struct {
	line string
	read int
}

func (e *endless) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = e.line[(e.read+i)%len(e.line)]
	}
	e.read += len(buffer)
	return len(buffer), nil
}

func TestWrongHugeFileIsRefusedAtOnce(t *testing.T) {
	for _, c := range []struct {
		format     Format
		line, want string
	}{
		{JSON, "step 1 loss 0.1\n", "f:1: this is not a gpuci file"},
		{JSON, "{\"step\": 1}\n", "f:1: this is not a gpuci file"},
		{JSON, "\x00", "f:1: this is not a gpuci file"},
		{Format{MaxBytes: 1 << 20}, "text\n", "f: the file is larger than the limit of 1MiB"},
	} {
		stream := &endless{line: c.line}
		if _, err := c.format.ReadStream("f", stream); err == nil || !strings.HasPrefix(err.Error(), c.want) || stream.read > 2<<20 {
			t.Errorf("%q: read %d bytes and got %v, want %q", c.line, stream.read, err, c.want)
		}
	}
}

func TestLongJSONIsReadWhole(t *testing.T) {
	want := `{"name": "` + strings.Repeat("é", startBytes) + `"}`
	if got, err := JSON.ReadStream("f", strings.NewReader("\ufeff"+want)); err != nil || string(got) != want {
		t.Errorf("got %d bytes of %d: %v", len(got), len(want), err)
	}
}
