package links

import (
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
)

// maxNVLinks is far above any real bond. More is two cells run together.
const maxNVLinks = 99

// table is one matrix as scanned, with a row for each GPU of its header.
type table struct {
	path   string
	header string
	rows   []row
}

func (t *table) matrix() (*Matrix, error) {
	for i := range t.rows {
		if err := t.checkRow(i); err != nil {
			return nil, err
		}
	}
	t.splitAffinityFromLastCell()
	if err := t.checkPairs(); err != nil {
		return nil, err
	}
	m := &Matrix{GPUs: make([]GPU, len(t.rows))}
	if t.showsPeers() {
		m.Peers = cellsAs[Peer](t.rows)
		return m, nil
	}
	m.Links, m.GPUs = cellsAs[Link](t.rows), t.affinities()
	return m, nil
}

// checkRow checks a row by itself, and gives old labels their present names.
func (t *table) checkRow(i int) error {
	r, count := t.rows[i], len(t.rows)
	if len(r.cells) < count {
		if len(r.rest) > 0 && !isAffinity(r.rest[0]) {
			return document.Errorf(t.path, r.line, "row GPU%d has %.20q for GPU%d, which is not one of nvidia-smi's labels", i, r.rest[0], len(r.cells))
		}
		return document.Errorf(t.path, r.line, "row GPU%d is cut: it has %d cells for %d GPUs", i, len(r.cells), count)
	}
	for j, cell := range r.cells[:count] {
		if (cell == string(Self)) != (i == j) {
			return document.Errorf(t.path, r.line, "row GPU%d has %s for GPU%d, but X belongs on the diagonal alone: a cell is lost or added", i, cell, j)
		}
		if cell == "SOC" {
			r.cells[j] = string(SYS)
		}
	}
	return nil
}

// splitAffinityFromLastCell splits a last cell such as the NV120 of "NV120-23". Only the
// mirrored cell can say that this is NV12 and CPUs 0-23.
func (t *table) splitAffinityFromLastCell() {
	last := len(t.rows) - 1
	for i := range last {
		r, mirror := &t.rows[i], t.rows[last].cells[i]
		if len(r.cells) != len(t.rows) || len(r.rest) == 0 || !strings.ContainsAny(r.rest[0][:1], "-,") {
			continue
		}
		if firstCPU, ok := strings.CutPrefix(r.cells[last], mirror); ok {
			r.cells[last], r.rest[0] = mirror, firstCPU+r.rest[0]
		}
	}
}

func (t *table) checkPairs() error {
	peers := t.showsPeers()
	for i, r := range t.rows {
		for j, cell := range r.cells[:i] {
			mirror := t.rows[j]
			switch n := Link(cell).NVLinks(); {
			case cell != mirror.cells[i]:
				return document.Errorf(t.path, r.line, "the matrix is asymmetric: GPU%d to GPU%d is %s, but GPU%d to GPU%d is %s (line %d)",
					i, j, cell, j, i, mirror.cells[i], mirror.line)
			case strings.HasPrefix(cell, "NV") && (n < 1 || n > maxNVLinks):
				return document.Errorf(t.path, r.line, "row GPU%d has %.20q for GPU%d, which is not one of nvidia-smi's labels", i, cell, j)
			case isPeerLabel(cell) != peers:
				return document.Errorf(t.path, r.line, "row GPU%d mixes the labels of `topo -m` and `topo -p2p`: %s and %s", i, cell, t.rows[0].cells[1])
			}
		}
	}
	return nil
}

func (t *table) showsPeers() bool {
	return len(t.rows) > 1 && isPeerLabel(t.rows[0].cells[1])
}

func isPeerLabel(cell string) bool {
	return slices.Contains([]Peer{PeerOK, PeerChipset, PeerGPU, PeerTopology, PeerDisabled, PeerUnsupported, PeerUnknown}, Peer(cell))
}

func cellsAs[T ~string](rows []row) [][]T {
	grid := make([][]T, len(rows))
	for i, r := range rows {
		for _, cell := range r.cells[:len(rows)] {
			grid[i] = append(grid[i], T(cell))
		}
	}
	return grid
}
