package bandwidth

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/size"
)

// Alignment divides the start and size of every chunk.
const Alignment = 4 * size.KiB

// MaxChunks is the most chunks that one card is cut into.
const MaxChunks = 100_000

// Chunk is a range of the scratch allocation.
type Chunk struct {
	Start int64 `json:"start"`
	Size  int64 `json:"size"`
}

// End returns the offset just past the chunk.
func (c Chunk) End() int64 { return c.Start + c.Size }

func (c Chunk) String() string { return FormatBytes(c.Start) + "+" + FormatBytes(c.Size) }

// TotalSize adds up the chunks' sizes.
func TotalSize(chunks []Chunk) int64 {
	var total int64
	for _, chunk := range chunks {
		total += chunk.Size
	}
	return total
}

// NamedChunk is a chunk as the user wrote it.
type NamedChunk struct {
	Chunk
	Text       string
	start, end *big.Rat // before alignment
}

// Spaces that are inside a chunk, not between two: before a unit, and around the colon.
var (
	spaceBeforeUnit  = regexp.MustCompile(`(?i)([\d.])[\s\pZ]+([kmgt]i?b?|b)\b`)
	spaceAroundColon = regexp.MustCompile(`[\s\pZ]*:[\s\pZ]*`)
)

// ParseChunks reads START:SIZE pairs, in GiB or with a unit, and returns them in address order.
// Both numbers are exact until each is aligned down, so chunks that only touch never overlap.
func ParseChunks(values []string) ([]NamedChunk, error) {
	text := spaceBeforeUnit.ReplaceAllString(strings.Join(values, " "), "$1$2")
	words := Words([]string{spaceAroundColon.ReplaceAllString(text, ":")})
	switch {
	case len(words) == 0:
		return nil, errors.New("no chunk is given: write START:SIZE, such as 0:1")
	case len(words) > MaxChunks:
		return nil, fmt.Errorf("%d chunks are more than the limit of %d", len(words), MaxChunks)
	}
	chunks := make([]NamedChunk, len(words))
	for i, word := range words {
		var err error
		if chunks[i], err = parseChunk(word); err != nil {
			return nil, fmt.Errorf("chunk %q: %w", word, err)
		}
	}
	slices.SortStableFunc(chunks, func(a, b NamedChunk) int { return a.start.Cmp(b.start) })
	for i := 1; i < len(chunks); i++ {
		if chunks[i].start.Cmp(chunks[i-1].end) < 0 {
			return nil, fmt.Errorf("chunk %q overlaps chunk %q", chunks[i].Text, chunks[i-1].Text)
		}
	}
	return chunks, nil
}

func parseChunk(word string) (NamedChunk, error) {
	if strings.Count(word, ":") != 1 {
		return NamedChunk{}, errors.New("write START:SIZE, such as 0.5:1 or 2GiB:512MiB (a comma separates chunks)")
	}
	startText, sizeText, _ := strings.Cut(word, ":")
	start, err := size.Exact(startText, size.GiB)
	if err != nil {
		return NamedChunk{}, fmt.Errorf("its start: %w", err)
	}
	length, err := parseLength(sizeText)
	if err != nil {
		return NamedChunk{}, err
	}
	chunk := Chunk{Start: alignDown(start), Size: alignDown(length)}
	return NamedChunk{Chunk: chunk, Text: word, start: start, end: length.Add(length, start)}, nil
}

// ParseChunkSize reads a size in GiB or with a unit, and aligns it down.
func ParseChunkSize(text string) (int64, error) {
	length, err := parseLength(text)
	if err != nil {
		return 0, err
	}
	return alignDown(length), nil
}

func parseLength(text string) (*big.Rat, error) {
	length, err := size.Exact(text, size.GiB)
	if err == nil && alignDown(length) == 0 {
		return nil, fmt.Errorf("size %q is empty: the least is %s", text, FormatBytes(Alignment))
	}
	return length, err
}

func alignDown(bytes *big.Rat) int64 {
	return new(big.Int).Quo(bytes.Num(), bytes.Denom()).Int64() &^ (Alignment - 1)
}

// ScratchSize returns a share of the free memory, aligned down.
func ScratchSize(free int64, share *big.Rat) int64 {
	return alignDown(new(big.Rat).Mul(big.NewRat(free, 1), share))
}

// tile cuts the scratch allocation into whole chunks of one size. Less than a chunk may be left over.
func tile(scratch, length int64) ([]Chunk, error) {
	switch count := scratch / length; {
	case count == 0:
		return nil, fmt.Errorf("a chunk of %s is larger than the scratch memory, %s", FormatBytes(length), FormatBytes(scratch))
	case count > MaxChunks:
		return nil, fmt.Errorf("%s makes %d chunks, more than the limit of %d", FormatBytes(length), count, MaxChunks)
	}
	var chunks []Chunk
	for start := int64(0); start+length <= scratch; start += length {
		chunks = append(chunks, Chunk{Start: start, Size: length})
	}
	return chunks, nil
}

// place checks that named chunks lie within the scratch allocation.
func place(scratch int64, named []NamedChunk) ([]Chunk, error) {
	chunks := make([]Chunk, len(named))
	for i, chunk := range named {
		if chunk.End() > scratch {
			return nil, fmt.Errorf("chunk %q is out of bounds: it ends at %s, and the scratch memory (see --free-mem-fraction) at %s",
				chunk.Text, FormatBytes(chunk.End()), FormatBytes(scratch))
		}
		chunks[i] = chunk.Chunk
	}
	return chunks, nil
}

// Covered returns the number of bytes that lie in any of the chunks, which may overlap.
func Covered(chunks []Chunk) int64 {
	var covered, end int64
	for _, chunk := range slices.SortedFunc(slices.Values(chunks), byAddress) {
		covered += max(0, chunk.End()-max(end, chunk.Start))
		end = max(end, chunk.End())
	}
	return covered
}

func byAddress(a, b Chunk) int { return cmp.Compare(a.Start, b.Start) }
