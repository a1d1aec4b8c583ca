package view

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/topology/placement"
)

// Links shows a machine in nvidia-smi's own form, so the output can be saved
// and read back, and sums it up.
func Links(w io.Writer, m *links.Matrix) error {
	var out bytes.Buffer
	if m.Links != nil {
		rows := matrixRows(m.Links)
		rows[0] = append(rows[0], "CPU Affinity", "NUMA Affinity")
		named := slices.ContainsFunc(m.GPUs, func(g links.GPU) bool { return g.Name != "" })
		if named {
			rows[0] = append(rows[0], "Card")
		}
		for i, gpu := range m.GPUs {
			rows[i+1] = append(rows[i+1], cmp.Or(gpu.CPUs.String(), "N/A"), cmp.Or(gpu.NUMA.String(), "N/A"), gpu.Name)
		}
		writeTable(&out, rows)
		fmt.Fprintf(&out, "\nPairs by link: %s\n", pairSummary(m.Links))
	}
	if m.HasNVLink() {
		var islands []string
		for _, island := range m.Islands(allGPUs(m)) {
			islands = append(islands, "{"+placement.Mask(island)+"}")
		}
		fmt.Fprintf(&out, "NVLink islands: %s\n", strings.Join(islands, " "))
	}
	if m.Peers != nil && len(m.GPUs) > 1 {
		if m.Links != nil {
			fmt.Fprintln(&out)
		}
		writeTable(&out, matrixRows(m.Peers))
		fmt.Fprintf(&out, "\nPairs by peer access: %s\n", pairSummary(m.Peers))
	}
	_, err := out.WriteTo(w)
	return err
}

// LinksJSON writes the matrix. Where only peer access is known, "links" holds
// its labels too, as nvidia-smi printed them for each pair.
func LinksJSON(w io.Writer, m *links.Matrix) error {
	cards := make([]object, len(m.GPUs))
	for i, gpu := range m.GPUs {
		cards[i] = object{"index": i, "name": orNull(gpu.Name), "uuid": orNull(gpu.UUID), "cpus": orNull(gpu.CPUs.String()), "numa": orNull(gpu.NUMA.String())}
	}
	fields := object{"gpus": len(m.GPUs), "cards": cards, "peer_access": m.Peers, "links": m.Peers, "pairs": pairCounts(m.Peers), "islands": nil}
	if m.Links != nil {
		fields["links"], fields["pairs"], fields["islands"] = m.Links, pairCounts(m.Links), m.Islands(allGPUs(m))
	}
	return writeJSON(w, fields)
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func allGPUs(m *links.Matrix) []int {
	gpus := make([]int, len(m.GPUs))
	for i := range gpus {
		gpus[i] = i
	}
	return gpus
}

func matrixRows[T ~string](cells [][]T) [][]string {
	rows := [][]string{{""}}
	for i, cellRow := range cells {
		name := "GPU" + strconv.Itoa(i)
		row := []string{name}
		for _, cell := range cellRow {
			row = append(row, string(cell))
		}
		rows[0] = append(rows[0], name)
		rows = append(rows, row)
	}
	return rows
}

func pairCounts[T ~string](cells [][]T) map[T]int {
	counts := map[T]int{}
	for i, row := range cells {
		for _, cell := range row[:i] {
			counts[cell]++
		}
	}
	return counts
}

func pairSummary[T ~string](cells [][]T) string {
	counts := pairCounts(cells)
	var parts []string
	for _, label := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s=%d", label, counts[label]))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
