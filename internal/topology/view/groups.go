package view

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// lineWidth is where a list of groups wraps.
const lineWidth = 100

// Groups lists every group of the kinds.
func Groups(w io.Writer, layout *ranks.Layout, kinds []ranks.Kind) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, layout)
	var text []byte
	for _, kind := range kinds {
		fmt.Fprintf(out, "\n%s: %s of %d\n ", kind.Name, phrase.Plural(kind.Count(), "group"), kind.Size())
		column := 1
		for group := range kind.Groups() {
			text = appendList(append(text[:0], ' '), group, " ")
			if column > 1 && column+len(text) > lineWidth {
				fmt.Fprint(out, "\n ")
				column = 1
			}
			column += len(text)
			_, _ = out.Write(text) // Flush reports the error.
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

// Rank shows one rank's place in each kind.
func Rank(w io.Writer, layout *ranks.Layout, kinds []ranks.Kind, rank int) error {
	var out bytes.Buffer
	fmt.Fprintf(&out, "rank %d of %v\n\n", rank, layout)
	rows := [][]string{{"KIND", "LOCAL RANK", "SIZE", "GROUP"}}
	for _, kind := range kinds {
		rows = append(rows, []string{kind.Name, strconv.Itoa(kind.LocalRank(rank)), strconv.Itoa(kind.Size()), string(appendList(nil, kind.Group(rank), " "))})
	}
	writeTable(&out, rows)
	_, err := out.WriteTo(w)
	return err
}

// GroupsJSON writes the groups as they are made, one a line, so a large world
// takes little memory. A rank of 0 or more adds its local ranks and its groups.
func GroupsJSON(w io.Writer, layout *ranks.Layout, kinds []ranks.Kind, rank int) error {
	fields := layoutFields(layout)
	fields["version"], fields["groups"] = document.Version, nil
	if rank >= 0 {
		local, groups := map[string]int{}, map[string][]int{}
		for _, kind := range kinds {
			local[kind.Name], groups[kind.Name] = kind.LocalRank(rank), kind.Group(rank)
		}
		fields["rank"], fields["local_ranks"], fields["rank_groups"] = rank, local, groups
	}
	out, separator := bufio.NewWriter(w), "{"
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		fmt.Fprintf(out, "%s\n  %q: ", separator, key)
		separator = ","
		if key == "groups" {
			streamGroups(out, kinds)
			continue
		}
		value, err := json.Marshal(fields[key])
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s", value)
	}
	fmt.Fprint(out, "\n}\n")
	return out.Flush()
}

func streamGroups(out *bufio.Writer, kinds []ranks.Kind) {
	var text []byte
	opening := "{"
	for _, kind := range slices.SortedFunc(slices.Values(kinds), func(a, b ranks.Kind) int { return strings.Compare(a.Name, b.Name) }) {
		fmt.Fprintf(out, "%s\n    %q: ", opening, kind.Name)
		separator := "[\n      "
		for group := range kind.Groups() {
			text = appendList(append(text[:0], separator...), group, ", ")
			_, _ = out.Write(text) // Flush reports the error.
			separator = ",\n      "
		}
		fmt.Fprint(out, "\n    ]")
		opening = ","
	}
	fmt.Fprint(out, "\n  }")
}

func layoutFields(layout *ranks.Layout) object {
	fields := object{"framework": layout.Framework, "world": layout.World, "sizes": layout.Sizes}
	if layout.Mode != "" {
		fields["mode"] = layout.Mode
	}
	if layout.Depth != 0 {
		fields["depth"] = layout.Depth
	}
	if layout.Order != "" {
		fields["order"] = layout.Order
	}
	return fields
}

func appendList(text []byte, numbers []int, separator string) []byte {
	text = append(text, '[')
	for i, n := range numbers {
		if i > 0 {
			text = append(text, separator...)
		}
		text = strconv.AppendInt(text, int64(n), 10)
	}
	return append(text, ']')
}
