package view

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// The most nodes and GPUs that the grid shows.
const (
	gridNodes = 32
	gridGPUs  = 16
)

// occupants returns the ranks on each of a node's GPUs, up to limit GPUs.
func occupants(node *placement.Node, limit int) [][]int {
	count := node.Machine.GPUs
	if len(node.GPUs) > 0 {
		count = max(count, slices.Max(node.GPUs)+1)
	}
	on := make([][]int, min(count, limit))
	for local, gpu := range node.GPUs {
		if gpu < len(on) {
			on[gpu] = append(on[gpu], node.Ranks[local])
		}
	}
	return on
}

// writeGrid draws a row for each node and a cell for each GPU.
func (s Style) writeGrid(out *bytes.Buffer, nodes []*placement.Node, kind ranks.Kind) {
	shown := nodes[:min(len(nodes), gridNodes)]
	rows := make([][][]int, len(shown))
	nameWidth, cellWidth, columns, cut := 0, len("GPU00"), 0, false
	for i, node := range shown {
		rows[i] = occupants(node, links.MaxGPUs)
		cut = cut || len(rows[i]) > gridGPUs
		rows[i] = rows[i][:min(len(rows[i]), gridGPUs)]
		nameWidth, columns = max(nameWidth, utf8.RuneCountInString(phrase.Printable(node.Name))), max(columns, len(rows[i]))
		for _, on := range rows[i] {
			cellWidth = max(cellWidth, len(cellText(on, kind)))
		}
	}
	header := strings.Repeat(" ", nameWidth+1)
	for gpu := range columns {
		header += fmt.Sprintf(" %*s ", cellWidth, "GPU"+strconv.Itoa(gpu))
	}
	fmt.Fprintln(out, strings.TrimRight(header, " "))
	for i, node := range shown {
		line := fmt.Sprintf("%-*s ", nameWidth, phrase.Printable(node.Name))
		for _, on := range rows[i] {
			line += s.paint(cellColour(on, kind), fmt.Sprintf(" %*s ", cellWidth, cellText(on, kind)))
		}
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
	legend := "rank:" + kind.Name + " group"
	if len(nodes) > len(shown) {
		legend += fmt.Sprintf("; the first %d of %d nodes", len(shown), len(nodes))
	}
	if cut {
		legend += fmt.Sprintf("; the first %d GPUs", gridGPUs)
	}
	fmt.Fprintln(out, s.paint(faint, "("+legend+")"))
}

func cellText(on []int, kind ranks.Kind) string {
	switch len(on) {
	case 0:
		return "."
	case 1:
		return fmt.Sprintf("%d:%d", on[0], kind.Index(on[0]))
	case 2:
		return fmt.Sprintf("%d+%d", on[0], on[1])
	}
	return fmt.Sprintf("%d+%d+..", on[0], on[1])
}

func cellColour(on []int, kind ranks.Kind) string {
	switch len(on) {
	case 0:
		return faint
	case 1:
		return "30;48;5;" + strconv.Itoa(colourOf(kind.Index(on[0])).ansi)
	}
	return "1;97;41"
}
