package view

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// shownClasses is how many ways of being connected the text shows for one kind.
const shownClasses = 6

// Check shows a placed job: a grid coloured by one kind's groups, each kind's
// connections, any better device order, and the findings.
func (s Style) Check(w io.Writer, r *placement.Result, colourBy ranks.Kind) error {
	var out bytes.Buffer
	fmt.Fprintln(&out, r.Layout)
	if len(r.Nodes) == 0 {
		fmt.Fprintln(&out, "No machines are given, so the ranks are not placed.")
	} else {
		fmt.Fprintf(&out, "on %s%s\n\n", phrase.Plural(len(r.Nodes), "node"), cardNames(r))
		s.writeGrid(&out, r.Nodes, colourBy)
	}
	if len(r.Kinds) > 0 {
		fmt.Fprintln(&out)
		writeTable(&out, connectionRows(r.Kinds))
	}
	for _, advice := range r.Advice {
		fmt.Fprintf(&out, "\nA better device order for %s, on %s:\n  %s\n",
			strings.Join(advice.Improves, " and "), phrase.Printable(phrase.List(nodeNames(advice.Nodes))), s.paint(green, advice.Setting()))
	}
	s.writeFindings(&out, r.Findings, true)
	_, err := out.WriteTo(w)
	return err
}

// Self shows what one process of a job checked: its local ranks, on one line, and the findings.
func (s Style) Self(w io.Writer, r *placement.Result, rank int) error {
	var out bytes.Buffer
	if rank >= 0 && rank < r.Layout.World {
		locals := make([]string, len(r.Layout.Kinds))
		for i, kind := range r.Layout.Kinds {
			locals[i] = kind.Name + "=" + strconv.Itoa(kind.LocalRank(rank))
		}
		fmt.Fprintf(&out, "rank %d of %d has local ranks %s\n", rank, r.Layout.World, strings.Join(locals, " "))
	}
	if len(r.Findings.Sorted()) > 0 {
		s.writeFindings(&out, r.Findings, false)
	}
	_, err := out.WriteTo(w)
	return err
}

// cardNames names the cards of a machine that was read live.
func cardNames(r *placement.Result) string {
	var names []string
	if len(r.Nodes) > 0 && r.Nodes[0].Machine.Links != nil {
		for _, gpu := range r.Nodes[0].Machine.Links.GPUs {
			if gpu.Name != "" && !slices.Contains(names, gpu.Name) {
				names = append(names, gpu.Name)
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " with " + phrase.Printable(strings.Join(names, ", "))
}

func nodeNames(nodes []*placement.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// connectionRows leaves out a kind whose groups an earlier kind has too.
func connectionRows(reports []placement.KindReport) [][]string {
	rows := [][]string{{"KIND", "SIZE", "GROUPS", "FIRST GROUP", "CONNECTION"}}
	for n, report := range reports {
		kind := report.Kind
		if slices.ContainsFunc(reports[:n], func(earlier placement.KindReport) bool { return kind.SameGroups(earlier.Kind) }) {
			continue
		}
		for i, class := range report.Classes {
			if i == shownClasses {
				rows = append(rows, []string{kind.Name, "", "", "", fmt.Sprintf("(--json lists %d more)", len(report.Classes)-i)})
				break
			}
			rows = append(rows, []string{kind.Name, strconv.Itoa(kind.Size()), strconv.Itoa(len(class.Groups)), brief(kind.Group(class.Groups[0])), describe(class.Connection)})
		}
	}
	return rows
}

// brief writes a long group by its ends.
func brief(group []int) string {
	if len(group) <= 4 {
		return string(appendList(nil, group, " "))
	}
	return fmt.Sprintf("[%d %d .. %d]", group[0], group[1], group[len(group)-1])
}

func describe(c placement.Connection) string {
	var parts []string
	switch {
	case c.Nodes > 1 && c.Domains == 1:
		parts = append(parts, "NVLink, "+phrase.Plural(c.Nodes, "node"))
	case c.Domains > 1:
		parts = append(parts, "network, "+phrase.Plural(c.Domains, "NVLink domain"))
	case c.Nodes > 1:
		parts = append(parts, "network, "+phrase.Plural(c.Nodes, "node"))
	}
	switch {
	case c.Link == links.Unknown && c.Nodes == 1:
		parts = append(parts, "one node")
	case c.Link == links.Unknown, c.Link == "":
	case c.Nodes > 1:
		parts = append(parts, string(c.Link)+" within a node")
	default:
		parts = append(parts, string(c.Link))
	}
	if c.Islands > 1 {
		parts = append(parts, phrase.Plural(c.Islands, "NVLink island"))
	}
	if c.NUMAPairs > 0 && c.Link.NVLinks() == 0 {
		parts = append(parts, phrase.Plural(c.NUMAPairs, "pair")+" across NUMA")
	}
	if c.NoPeerPairs > 0 {
		parts = append(parts, phrase.Plural(c.NoPeerPairs, "pair")+" with no peer access")
	}
	if len(parts) == 0 {
		return "none: ranks are missing or share a GPU"
	}
	return strings.Join(parts, "; ")
}

// CheckJSON writes a placed job in full.
func CheckJSON(w io.Writer, r *placement.Result) error {
	nodes, advice, connections := []object{}, []object{}, map[string][]object{}
	for _, node := range r.Nodes {
		nodes = append(nodes, object{"name": node.Name, "ranks": append([]int{}, node.Ranks...), "gpus": append([]int{}, node.GPUs...)})
	}
	for _, a := range r.Advice {
		advice = append(advice, object{"cuda_visible_devices": placement.Mask(a.Devices), "improves": a.Improves, "nodes": nodeNames(a.Nodes)})
	}
	for _, report := range r.Kinds {
		for _, c := range report.Classes {
			connections[report.Kind.Name] = append(connections[report.Kind.Name], object{
				"first_ranks": c.Groups, "nodes": c.Nodes, "link": orNull(string(c.Link)),
				"nvlink_domains": c.Domains, "islands": c.Islands, "numa_pairs": c.NUMAPairs, "no_peer_pairs": c.NoPeerPairs,
			})
		}
	}
	fields := layoutFields(r.Layout)
	fields["nodes"], fields["device_orders"], fields["connections"] = nodes, advice, connections
	return findingsJSON(w, fields, r.Findings)
}
