package rules

// The wrapper looks up one test for each test that it runs, and decoding 50,000 rules takes half a
// second. So LoadOne searches a large file for the test's quoted name, as grep would, and decodes
// three small pieces: the file's start, its end, and the object after the name. That needs no
// index, so it works on a file of any release, and on one that another program has reformatted.
//
// Whenever the search is in any doubt, the whole file is decoded, which is also how every error is reported.
// The one thing that the search misses is a fault in another test's rule.

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
)

const (
	// chunkBytes is how much is read at once. A file no larger than this is decoded whole.
	chunkBytes = 64 << 10
	// marginBytes is the most that may stand before or after the "tests" object.
	marginBytes = 1 << 10
)

// LoadOne returns the rule of the first of some names that a rules file holds, as Load and Lookup
// would. Without one, it returns Unmeasured and false.
func LoadOne(path string, names ...string) (rule Rule, found bool, err error) {
	if rule, found, sure := search(path, names); sure {
		return rule, found, nil
	}
	set, err := Load(path)
	for _, name := range names {
		if rule, found := set.Lookup(name); found && err == nil {
			return rule, true, nil
		}
	}
	return Unmeasured(), false, err
}

func search(path string, names []string) (rule Rule, found, sure bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() <= chunkBytes || info.Size() > document.MaxBytes {
		return rule, false, false
	}
	file, err := document.Open(path)
	if err != nil {
		return rule, false, false
	}
	defer func() { _ = file.Close() }()
	if !hasValidEnds(file, info.Size()) {
		return rule, false, false
	}
	for _, name := range names {
		for _, key := range slices.Compact([]string{name, PlainLabel(name)}) {
			if rule, found, sure := searchKey(file, key); found || !sure {
				return rule, found, sure
			}
		}
	}
	return Unmeasured(), false, true
}

// hasValidEnds reports whether the file would be a valid rules file with its tests cut out.
func hasValidEnds(file io.ReaderAt, length int64) bool {
	head, tail := readAt(file, 0, marginBytes), readAt(file, length-marginBytes, marginBytes)
	opening := regexp.MustCompile(`"tests"\s*:\s*\{`).FindIndex(head)
	closing := bytes.LastIndexByte(tail[:max(0, bytes.LastIndexByte(tail, '}'))], '}')
	if opening == nil || closing < 0 {
		return false
	}
	_, err := Decode("", document.Decode(slices.Concat(head[:opening[1]], tail[closing:])))
	return err == nil
}

func searchKey(file io.ReaderAt, name string) (rule Rule, found, sure bool) {
	quoted, err := document.Marshal(name)
	if quoted = bytes.TrimSpace(quoted); err != nil || name == "tests" || len(quoted) > chunkBytes/2 {
		return rule, false, false
	}
	offsets, respelt, err := find(file, quoted, escapesOf(name))
	if err != nil || len(offsets) != 1 {
		return rule, false, err == nil && len(offsets) == 0 && !respelt
	}
	text, isKey := bytes.CutPrefix(bytes.TrimSpace(readAt(file, offsets[0]+int64(len(quoted)), chunkBytes)), []byte(":"))
	before := bytes.TrimSpace(readAt(file, max(0, offsets[0]-marginBytes), int(min(offsets[0], marginBytes))))
	if !isKey || bytes.HasSuffix(before, []byte(`\`)) || json.NewDecoder(bytes.NewReader(text)).Decode(&rule) != nil {
		return rule, false, false
	}
	set := Set{Tests: map[string]Rule{name: rule}}
	_, err = set.normalize()
	return set.Tests[name], err == nil, err == nil
}

// escapesOf returns the JSON escapes with which another program may have spelt a name.
func escapesOf(name string) (escapes []string) {
	if strings.Contains(name, "/") {
		escapes = append(escapes, `\/`)
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune("\"&'+<=>`", r) }) {
		escapes = append(escapes, `\u`)
	}
	return escapes
}

// find returns where a text occurs in a file, and whether one of the escapes does.
func find(file io.ReaderAt, text []byte, escapes []string) (offsets []int64, escaped bool, err error) {
	buffer, rare := make([]byte, chunkBytes), -1
	// Chunks overlap by one byte less than the text, so each occurrence is whole in exactly one.
	for start := int64(0); ; start += int64(chunkBytes - len(text) + 1) {
		n, err := file.ReadAt(buffer, start)
		if err != nil && err != io.EOF {
			return nil, false, err
		}
		chunk := buffer[:n]
		if rare < 0 {
			rare = rarest(text, chunk)
		}
		for at := index(chunk, text, rare, 0); at >= 0; at = index(chunk, text, rare, at+1) {
			offsets = append(offsets, start+int64(at))
		}
		escaped = escaped || slices.ContainsFunc(escapes, func(escape string) bool { return bytes.Contains(chunk, []byte(escape)) })
		if n < chunkBytes {
			return offsets, escaped, nil
		}
	}
}

// rarest returns the position in text of the byte that is least common in the sample.
func rarest(text, sample []byte) (position int) {
	var counts [256]int
	for _, b := range sample {
		counts[b]++
	}
	for i, b := range text {
		if counts[b] < counts[text[position]] {
			position = i
		}
	}
	return position
}

// index is bytes.Index from an offset. It jumps between occurrences of the text's rarest byte,
// where bytes.Index would use its first, a quote, and be several times slower.
func index(chunk, text []byte, rare, from int) int {
	for ; from+len(text) <= len(chunk); from++ {
		skipped := bytes.IndexByte(chunk[from+rare:], text[rare])
		if skipped < 0 {
			break
		}
		if from += skipped; bytes.HasPrefix(chunk[from:], text) {
			return from
		}
	}
	return -1
}

// readAt returns what there is of a range. A failure shows as text that does not parse.
func readAt(file io.ReaderAt, offset int64, length int) []byte {
	buffer := make([]byte, length)
	n, _ := file.ReadAt(buffer, offset)
	return buffer[:n]
}
