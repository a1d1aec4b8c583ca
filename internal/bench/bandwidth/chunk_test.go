package bandwidth

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpuci/gpuci/internal/size"
)

const (
	mib = size.MiB
	gib = size.GiB
)

func placed(scratch int64, values ...string) ([]Chunk, error) {
	named, err := ParseChunks(values)
	if err != nil {
		return nil, err
	}
	return place(scratch, named)
}

func TestChunksAsPeopleWriteThem(t *testing.T) {
	two := []Chunk{{0, gib}, {3 * gib / 2, 512 * mib}}
	for text, want := range map[string][]Chunk{
		"0:1 1.5:0.5":                 two,
		"1.5:.5,0:1":                  two,
		" 0:1, 1.5:512M, ":            two,
		"0:1GiB\r\n1536MiB:512mib\n":  two,
		"0 : 1 GiB\t1.5 GiB: 512 MiB": two,
		"0:1\u00a0GiB 1.5:512Mi":      two,
		"0.6:0.1 0.7:0.1":             {{644243456, 107372544}, {751616000, 107372544}},
		"1GB:1GB":                     {{999997440, 999997440}},
		"4097B:8191B":                 {{4096, 4096}},
		"15:1":                        {{15 * gib, gib}},
	} {
		if got, err := placed(16*gib, text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestABadChunkIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"0:1 0.5:1":                 `chunk "0.5:1" overlaps chunk "0:1"`,
		"2:1 0:8 9:1":               `chunk "2:1" overlaps chunk "0:8"`,
		"1:1 1:1":                   `chunk "1:1" overlaps`,
		"0:1.0000000001 1:1":        `chunk "1:1" overlaps`,
		"15.5:1":                    `chunk "15.5:1" is out of bounds`,
		"1:512":                     `chunk "1:512" is out of bounds`,
		"4000000000:4000000000":     `chunk "4000000000:4000000000" is out of bounds`,
		"1:0":                       `chunk "1:0": size "0" is empty`,
		"1:4095B":                   `chunk "1:4095B": size "4095B" is empty`,
		"-1:1":                      `chunk "-1:1": its start`,
		"1:-1":                      `chunk "1:-1"`,
		"0:NaN":                     `chunk "0:NaN"`,
		"inf:1":                     `chunk "inf:1"`,
		"0:1e999999999":             `chunk "0:1e999999999"`,
		"0:99999999999999999999999": `chunk "0:99999999999999999999999"`,
		"17179869184:1":             `chunk "17179869184:1"`, // 2^64 bytes
		"0:1 2":                     `chunk "2": write START:SIZE`,
		"0:1:2":                     `chunk "0:1:2": write START:SIZE`,
		"0:1,5":                     `chunk "5": write START:SIZE`,
		"0:1parsec":                 `chunk "0:1parsec"`,
		":1":                        `chunk ":1"`,
		"1:":                        `chunk "1:"`,
		" , ":                       "no chunk is given",
	} {
		if got, err := placed(16*gib, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v; want %q", text, got, err, want)
		}
	}
}

// The oracle works in whole thousandths of a GiB, where overlap needs no rounding.
func TestChunksAreRefusedExactlyWhenTheyOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			words   []string
			want    []Chunk
			at      int64
			overlap bool
		)
		for i := range rapid.IntRange(1, 8).Draw(t, "chunks") {
			gap := rapid.SampledFrom([]int64{0, 0, 0, 0, 1, 333, -1}).Draw(t, "gap")
			start, length := max(0, at+gap), rapid.Int64Range(1, 2000).Draw(t, "length")
			overlap = overlap || (i > 0 && gap < 0)
			words = append(words, fmt.Sprintf("%d.%03d:%d.%03d", start/1000, start%1000, length/1000, length%1000))
			want = append(want, Chunk{start * gib / 1000 / 4096 * 4096, length * gib / 1000 / 4096 * 4096})
			at = start + length
		}
		got, err := placed(64*gib, rapid.Permutation(words).Draw(t, "order")...)
		switch {
		case overlap != (err != nil):
			t.Fatalf("%v: overlap is %t, and the error %v", words, overlap, err)
		case !overlap && !slices.Equal(got, want):
			t.Fatalf("%v gave %v, want %v", words, got, want)
		case Covered(got) != TotalSize(got):
			t.Fatalf("%v share bytes once aligned: %v", words, got)
		}
	})
}

func TestAnyTextGivesSoundChunksOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(-?[0-9.]{1,12}( ?[kMGT]i?B)?[:, ]{1,2}){1,6}`).Draw(t, "text")
		chunks, _ := placed(size.TiB, text)
		end := int64(0)
		for _, c := range chunks {
			if c.Start < end || c.Size <= 0 || c.End() > size.TiB || (c.Start|c.Size)%Alignment != 0 {
				t.Fatalf("%q gave %v", text, chunks)
			}
			end = c.End()
		}
	})
}

func TestTilesCoverEveryByteOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hundredths := rapid.Int64Range(1, 400).Draw(t, "size")
		length, err := ParseChunkSize(big.NewRat(hundredths, 100).FloatString(2))
		if err != nil || length != hundredths*gib/100/4096*4096 {
			t.Fatalf("%d hundredths gave %d, %v", hundredths, length, err)
		}
		scratch := rapid.Int64Range(length, 20*gib).Draw(t, "scratch")
		chunks, err := tile(scratch, length)
		end := int64(0)
		for _, c := range chunks {
			if c != (Chunk{end, length}) {
				t.Fatalf("%v follows offset %d", c, end)
			}
			end = c.End()
		}
		if left := scratch - end; err != nil || left < 0 || left >= length {
			t.Fatalf("%d bytes are left: %v", left, err)
		}
	})
}

func TestCoveredCountsSharedBytesOnce(t *testing.T) {
	if got := Covered([]Chunk{{20, 5}, {0, 10}, {2, 3}, {8, 4}}); got != 17 {
		t.Errorf("Covered = %d, want 17", got)
	}
}
