package links

import (
	"strconv"
	"strings"
	"unicode"
)

const digits = "0123456789"

// cellLabels are the cells of both kinds of matrix, but for NVLink's. None
// begins another, so glued cells split in one way only.
var cellLabels = []string{"X", "PIX", "PXB", "PHB", "NODE", "SYS", "SOC", "OK", "CNS", "GNS", "TNS", "NS", "DR", "U"}

// escapedBlanks are the ways in which logs and web pages spell a blank.
var escapedBlanks = strings.NewReplacer(`\t`, " ", "^I", " ", "#011", " ", "&nbsp;", " ")

// clean returns a line in upper case, with spaces for its colour codes, table
// rules and every sort of blank.
func clean(line string) string {
	line = escapedBlanks.Replace(dropColours(line))
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || unicode.IsControl(r) || strings.ContainsRune("|*`\"", r) {
			return ' '
		}
		return unicode.ToUpper(r)
	}, line)
}

// dropColours removes codes such as "[4m", whose escape character pasting may
// have dropped or replaced.
func dropColours(line string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(line, "[")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		out.WriteByte(' ')
		line = after
		if rest, isCode := strings.CutPrefix(strings.TrimLeft(after, digits+";"), "m"); isCode {
			line = rest
		}
	}
}

// cutGPU finds the first name such as GPU3, and returns the text after it.
func cutGPU(line string) (gpu int, rest string, found bool) {
	for {
		if _, line, found = strings.Cut(line, "GPU"); !found {
			return 0, "", false
		}
		rest = strings.TrimLeft(line, digits)
		if gpu, err := strconv.Atoi(line[:len(line)-len(rest)]); err == nil {
			return gpu, rest, true
		}
	}
}

// gpuColumns returns the numbers of all the GPUs that a line names.
func gpuColumns(line string) []int {
	var columns []int
	for gpu, rest, found := cutGPU(line); found; gpu, rest, found = cutGPU(rest) {
		columns = append(columns, gpu)
	}
	return columns
}

// looksLikeHeader tells a header from a sentence that mentions GPUs.
func looksLikeHeader(line string) bool {
	gpu, rest, found := cutGPU(line)
	rest = strings.TrimSpace(rest)
	return found && gpu == 0 && (strings.HasPrefix(rest, "GPU1") || strings.HasPrefix(rest, "CPU AFFINITY"))
}

// isFiller reports whether a line is blank, or a rule of a Markdown table.
func isFiller(line string) bool {
	return strings.Trim(line, " -+=:>#") == ""
}

// row is one GPU's line: its cells, NICs' included, then its affinities.
type row struct {
	gpu   int
	line  int
	cells []string
	rest  []string
}

// parseRow reads a line that holds a GPU's name and then cells. Whatever stands
// before the name, such as a log's timestamp, is ignored.
func parseRow(line string) (row, bool) {
	gpu, rest, found := cutGPU(line)
	r := row{gpu: gpu}
	if found {
		r.read(rest)
	}
	// The first cell is the diagonal's in row 0 alone, and a sentence has words after it.
	isSentence := len(r.cells) == 1 && r.cells[0] != string(Self) && len(r.rest) > 0 && !isAffinity(r.rest[0])
	return r, len(r.cells) > 0 && !isSentence
}

func (r *row) read(text string) {
	for _, word := range strings.Fields(text) {
		if len(r.rest) == 0 {
			cells, rest := splitCells(word)
			if rest != "" && !isAffinity(rest) {
				cells, rest = nil, word
			}
			r.cells, word = append(r.cells, cells...), rest
		}
		if word != "" {
			r.rest = append(r.rest, word)
		}
	}
}

// continuesOn reports whether the line is the wrapped end of this row.
func (r *row) continuesOn(line string) bool {
	var more row
	more.read(line)
	for _, word := range more.rest {
		if !isAffinity(word) {
			return false
		}
	}
	return len(more.rest) > 0 || len(more.cells) > 0 && len(r.rest) == 0
}

// splitCells takes cells from the start of a word: several, if tabs were lost.
func splitCells(word string) (cells []string, rest string) {
	for {
		n := cellLength(word)
		if n == 0 {
			return cells, word
		}
		cells, word = append(cells, word[:n]), word[n:]
	}
}

func cellLength(word string) int {
	if count, ok := strings.CutPrefix(word, "NV"); ok {
		if n := len(count) - len(strings.TrimLeft(count, digits)); n > 0 {
			return len("NV") + n
		}
	}
	for _, label := range cellLabels {
		if strings.HasPrefix(word, label) {
			return len(label)
		}
	}
	return 0
}

func isAffinity(word string) bool {
	return strings.Trim(word, digits+",-N/A") == "" && (strings.ContainsAny(word, digits) || strings.HasPrefix(word, "N/A"))
}
