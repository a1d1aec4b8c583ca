package links

import (
	"slices"
	"strings"
)

// After its cells, a row has up to three affinity columns: the nearest CPUs, the
// nearest NUMA nodes, and the NUMA node of the GPU's own memory. Empty cells and
// lost tabs both leave a row with too few words, and the digits alone do not say
// which happened: "24-471" may be CPUs 24-47 on node 1. A wrong value would cause
// wrong advice, so whatever is in doubt is left unknown.

// affinities returns the affinity of each row.
func (t *table) affinities() []GPU {
	columns := 1 + strings.Count(t.header, "NUMA")
	hasNUMA := strings.Contains(strings.Join(strings.Fields(t.header), ""), "NUMAAFFINITY")
	rows := make([][]string, len(t.rows))
	for i, r := range t.rows {
		rows[i] = affinityWords(r.rest, columns)
	}
	wholeCPUs, wholeNUMA := wholeCellsInShortRows(rows)
	gpus := make([]GPU, len(rows))
	for i, words := range rows {
		full := len(words) == columns
		switch {
		case len(words) == 0, len(words) > columns: // A terminal wrapped the row within a number.
		case hasNUMA && len(words) == columns-1 && strings.Trim(words[0], digits) == "":
			gpus[i].NUMA = parseNodeWithoutCPUs(words[0])
		default:
			if full || wholeCPUs {
				gpus[i].CPUs = ParseSet(words[0])
			}
			if hasNUMA && len(words) > 1 && (full || wholeNUMA) {
				gpus[i].NUMA = ParseSet(words[1])
			}
		}
	}
	dropOverlappingCPULists(gpus)
	return gpus
}

// parseNodeWithoutCPUs reads a number that stands where the CPU list is empty. One of several
// digits may as well be a CPU glued to its node.
func parseNodeWithoutCPUs(word string) Set {
	if len(word) > 1 {
		return nil
	}
	return ParseSet(word)
}

// affinityWords returns a row's affinity cells. N/A is a cell even when it is glued to a number.
func affinityWords(rest []string, columns int) []string {
	if end := slices.IndexFunc(rest, func(word string) bool { return !isAffinity(word) }); end >= 0 {
		rest = rest[:max(0, min(end, columns))] // A remark follows, which may start with a number.
	}
	return strings.Fields(strings.ReplaceAll(strings.Join(rest, " "), "N/A", " N/A "))
}

// wholeCellsInShortRows says whether the first and the second word are whole cells even
// in rows with too few words. That takes rows that all have as many words, one of
// them with CPU 0. That CPU is on node 0, so a glued list would end in a 0.
func wholeCellsInShortRows(rows [][]string) (wholeCPUs, wholeNUMA bool) {
	for _, words := range rows {
		if len(words) != len(rows[0]) || len(words) == 0 {
			return false, false
		}
		if cpus := ParseSet(words[0]); len(cpus) > 0 && cpus[0].First == 0 {
			if strings.HasSuffix(words[0], "0") {
				return false, false
			}
			wholeCPUs, wholeNUMA = true, len(words) > 1 && words[1] == "0"
		}
	}
	return wholeCPUs, wholeNUMA
}

// dropOverlappingCPULists drops the CPU lists if two overlap without being equal.
// The driver lists whole NUMA nodes, so one of them has lost or gained a digit.
func dropOverlappingCPULists(gpus []GPU) {
	for i, a := range gpus {
		for _, b := range gpus[:i] {
			if !slices.Equal(a.CPUs, b.CPUs) && a.CPUs.Overlaps(b.CPUs) {
				for j := range gpus {
					gpus[j].CPUs = nil
				}
				return
			}
		}
	}
}
