package kernels

import (
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func TestPatternAlgebra(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		address := func(name string) uint64 { return 8 * rapid.Uint64Range(0, 1<<50).Draw(t, name) }
		from, to, offset, seed := address("from"), address("to"), address("offset"), rapid.Uint64().Draw(t, "seed")
		p := NewPattern(from, seed)
		switch word := p.Word(from + offset); {
		case p.Inverse().Word(from+offset) != ^word:
			t.Fatal("the inverse leaves a bit alone")
		case p.Moved(from, to).Word(to+offset) != word:
			t.Fatal("a moved pattern is not what a copy leaves")
		case NewPattern(to, seed).Word(to+offset) != word:
			t.Fatal("the pattern depends on where the buffer is")
		case offset != 0 && p.Word(from) == word:
			t.Fatal("two words have the same value")
		}
	})
}

func TestHostVerifyCountsAllAndKeepsTheFirst(t *testing.T) {
	p, memory := NewPattern(0, 7), make([]byte, 4096)
	p.Fill(memory)
	if got := binary.LittleEndian.Uint64(memory[4088:]); got != p.Word(4088) {
		t.Fatalf("the last word is %#x, want %#x", got, p.Word(4088))
	}
	memory[4095] ^= 0x80
	if log := p.Verify(memory); log.Count != 1 || log.Kept()[0] != (Mismatch{Address: 4088, Flipped: 1 << 63}) {
		t.Errorf("one flipped bit gave %+v", log)
	}
	if log := p.Inverse().Verify(memory); log.Count != 512 || len(log.Kept()) != 16 {
		t.Errorf("a wrong buffer gave a count of %d with %d kept", log.Count, len(log.Kept()))
	}
}

func TestTiles(t *testing.T) {
	for elements, want := range map[int64]int{0: 1, 1024: 1, 1025: 2, 1 << 36: 1 << 26, 1 << 50: 1<<31 - 1} {
		if got := Tiles(elements, 256, 4); got != want {
			t.Errorf("Tiles(%d) = %d, want %d", elements, got, want)
		}
	}
}

func TestImageIsAFatbinOrSaysWhyNot(t *testing.T) {
	image, err := Image()
	if errors.Is(err, ErrNotBuilt) && os.Getenv("TEST_SRCDIR") == "" {
		return // Plain "go test" runs no nvcc.
	}
	const magic = 0xba55ed50
	if err != nil || binary.LittleEndian.Uint32(image) != magic {
		t.Fatalf("Image() = %.8x, %v", image, err)
	}
}
