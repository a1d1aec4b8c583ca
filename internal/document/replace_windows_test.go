package document

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestWindowsReplacesAFileThatOthersRead(t *testing.T) {
	const length = 100_000
	path := filepath.Join(t.TempDir(), "правила 1.json")
	write := func(letter rune) {
		if err := WriteFile(path, []byte(strings.Repeat(string(letter), length))); err != nil {
			t.Error(err)
		}
	}
	write('a')
	slowReader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(100*time.Millisecond, func() { _ = slowReader.Close() })
	var writing sync.WaitGroup
	writing.Go(func() {
		for letter := 'b'; letter <= 'z'; letter++ {
			write(letter)
		}
	})
	defer writing.Wait()
	for last := byte(0); last != 'z' && !t.Failed(); time.Sleep(time.Millisecond) {
		text, err := ReadText(path)
		if err != nil || len(text) != length || text[0] != text[length-1] {
			t.Fatalf("read %d bytes: %v", len(text), err)
		}
		last = text[0]
	}
}
