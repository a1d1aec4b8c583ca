package links

import (
	"strings"

	"github.com/gpuci/gpuci/internal/document"
)

// Parse reads the output of `nvidia-smi topo -m`, of `nvidia-smi topo -p2p`, or
// of both, as people paste it: amid other text, quoted or prefixed, with any
// spacing or none between cells, and with or without the legend.
//
// A matrix that is cut or asymmetric is refused with a *document.Error, in
// which path names the text.
func Parse(path string, data []byte) (*Matrix, error) {
	p := parser{path: path, lines: strings.Split(string(document.Decode(data)), "\n")}
	for i, line := range p.lines {
		p.lines[i] = clean(line)
	}
	var all *Matrix
	for p.findHeader() {
		header := p.next + 1
		matrix, err := p.table()
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = matrix
		} else if err := all.Merge(matrix); err != nil {
			return nil, document.Errorf(path, header, "%w", err)
		}
	}
	if err := p.explainUnreadLines(all); err != nil {
		return nil, err
	}
	return all, nil
}

type parser struct {
	path  string
	lines []string
	next  int // the index of the first line not yet read
	end   int // the index after the last row read
}

// findHeader moves to the header of the next table: the last line before its
// first row that names GPU0.
func (p *parser) findHeader() bool {
	header := -1
	for i := p.end; i < len(p.lines); i++ {
		if _, isRow := parseRow(p.lines[i]); isRow {
			p.next = i
			if header >= 0 {
				p.next = header
			}
			return header >= 0
		}
		if columns := gpuColumns(p.lines[i]); len(columns) > 0 && (columns[0] == 0 || header < 0) {
			header = i
		}
	}
	p.next = len(p.lines)
	return false
}

// explainUnreadLines reports what remains once no further table can be found.
func (p *parser) explainUnreadLines(found *Matrix) error {
	if p.next < len(p.lines) {
		return document.Errorf(p.path, p.next+1, "this row is in no column of a header above it: the header is cut or missing")
	}
	for i := p.end; i < len(p.lines); i++ {
		if looksLikeHeader(p.lines[i]) {
			return document.Errorf(p.path, i+1, "the matrix is cut: no row follows its header")
		}
	}
	if found == nil {
		return document.Errorf(p.path, 1, "no GPU matrix here: give the output of `nvidia-smi topo -m` or `nvidia-smi topo -p2p r`")
	}
	return nil
}

// table reads a header, which a narrow terminal may have wrapped, and its rows.
func (p *parser) table() (*Matrix, error) {
	first, headerLine := p.next, p.next+1
	for ; ; p.next++ {
		if _, isRow := parseRow(p.lines[p.next]); isRow {
			break
		}
	}
	t := table{path: p.path, header: strings.Join(p.lines[first:p.next], " ")}
	columns := gpuColumns(t.header)
	if len(columns) > MaxGPUs {
		return nil, document.Errorf(p.path, headerLine, "the matrix has %d GPUs, and the limit is %d", len(columns), MaxGPUs)
	}
	for want, got := range columns {
		if got != want {
			return nil, document.Errorf(p.path, headerLine, "the header is cut: it has GPU%d where GPU%d belongs", got, want)
		}
	}
	for gpu := range columns {
		row, err := p.row(gpu, len(columns))
		if err != nil {
			return nil, err
		}
		t.rows = append(t.rows, row)
	}
	return t.matrix()
}

// row reads the row of one GPU, with the lines onto which it was wrapped.
func (p *parser) row(gpu, count int) (row, error) {
	for p.next < len(p.lines) && isFiller(p.lines[p.next]) {
		p.next++
	}
	var r row
	isRow := false
	if p.next < len(p.lines) {
		r, isRow = parseRow(p.lines[p.next])
	}
	if !isRow && r.gpu == gpu {
		return r, document.Errorf(p.path, p.next+1, "row GPU%d is cut, or does not start with one of nvidia-smi's labels", gpu)
	}
	if !isRow {
		return r, document.Errorf(p.path, p.end, "the matrix is cut: its header names %d GPUs, but the rows end at GPU%d", count, gpu-1)
	}
	p.next++
	r.line = p.next
	if r.gpu != gpu {
		return r, document.Errorf(p.path, r.line, "the matrix is cut or out of order: this is row GPU%d, where GPU%d belongs", r.gpu, gpu)
	}
	for ; p.next < len(p.lines) && r.continuesOn(p.lines[p.next]); p.next++ {
		r.read(p.lines[p.next])
	}
	p.end = p.next
	return r, nil
}
