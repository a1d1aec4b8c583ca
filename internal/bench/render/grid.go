package render

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// grid is a table's cells, its header first. The terminal and the page show the same grids.
type grid [][]string

func (g grid) writeTo(out *bytes.Buffer) {
	var aligned bytes.Buffer
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range g {
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A buffer takes every write.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintf(out, "  %s\n", strings.TrimRight(line, " \n"))
	}
}

// gbs keeps three digits of a small rate.
func gbs(rate float64) string {
	if rate < 10 {
		return fmt.Sprintf("%.3g", rate)
	}
	return fmt.Sprintf("%.1f", rate)
}

func percent(share float64) string {
	if share == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", share)
}

var figureHeader = []string{"GB/s", "INTERVAL", "OF PEAK", "VERDICT", "NOTES"}

func figureCells(f *bandwidth.Figure, notes ...string) []string {
	for _, flag := range f.Flags {
		notes = append(notes, string(flag))
	}
	if f.Attempts > 1 {
		notes = append(notes, fmt.Sprintf("measured %d times", f.Attempts))
	}
	verdict := string(f.Verdict)
	if verdict == "" {
		verdict = "-"
	}
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	return []string{gbs(f.Rate.Median), gbs(f.Rate.Low) + "-" + gbs(f.Rate.High), percent(f.PercentOfPeak), verdict, strings.Join(notes, ", ")}
}

// memoryGrid has the card's reference figures, then the selected ones or a summary of each case.
func memoryGrid(card *bandwidth.Card, everyChunk bool) grid {
	g := grid{append([]string{"TEST", "MODE", "POOL", "KIND", "CHUNK", "LAUNCH"}, figureHeader...)}
	add := func(m *bandwidth.Measurement, notes ...string) {
		where, launch := m.Chunk.String(), fmt.Sprintf("%dx%d", m.Blocks, m.Threads)
		if m.Chunks > 1 {
			where = fmt.Sprintf("%d chunks, %s", m.Chunks, bandwidth.FormatBytes(m.Size))
		}
		if m.Run > 1 {
			notes = append(notes, fmt.Sprintf("run %d", m.Run))
		}
		cells := []string{string(m.Test), string(m.Mode), string(m.Pool), string(m.Kind), where, launch}
		if m.Test == bandwidth.DriverCopy {
			cells = []string{string(m.Test), "-", "-", "-", where, "-"}
		}
		g = append(g, append(cells, figureCells(&m.Figure, notes...)...))
	}
	for _, m := range card.Reference {
		add(m, "reference", besideDriver(m, card))
	}
	for _, group := range byCase(card.Measurements) {
		if !everyChunk && group[0].Mode == bandwidth.Sequential && len(group) > 1 {
			summarize(group, add)
			continue
		}
		for _, m := range group {
			if everyChunk || !m.Has(bandwidth.Contended) {
				add(m)
			}
		}
	}
	return g
}

func besideDriver(m *bandwidth.Measurement, card *bandwidth.Card) string {
	i := slices.IndexFunc(card.Reference, func(r *bandwidth.Measurement) bool { return r.Test == bandwidth.DriverCopy })
	if m.Test != bandwidth.Copy || i < 0 {
		return ""
	}
	return fmt.Sprintf("%.3f of the driver's copy", m.Rate.Median/card.Reference[i].Rate.Median)
}

// byCase groups measurements that are in the plan's order.
func byCase(measurements []*bandwidth.Measurement) [][]*bandwidth.Measurement {
	var groups [][]*bandwidth.Measurement
	for i, m := range measurements {
		if i == 0 || !m.SameChoices(measurements[i-1].Case) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], m)
	}
	return groups
}

// summarize adds a case's median chunk, its slowest if that differs, and the first few that failed.
func summarize(group []*bandwidth.Measurement, add func(*bandwidth.Measurement, ...string)) {
	const maxFailed = 8
	sorted := slices.SortedStableFunc(slices.Values(group), bandwidth.ByRate)
	median, slowest := sorted[len(sorted)/2], sorted[0]
	add(median, fmt.Sprintf("median of %d", len(group)))
	if gbs(slowest.Rate.Median) == gbs(median.Rate.Median) {
		slowest = median
	} else {
		add(slowest, "slowest")
	}
	failed := slices.DeleteFunc(slices.Clone(group), func(m *bandwidth.Measurement) bool {
		return m == median || m == slowest || m.Verdict == "" || m.Verdict == bandwidth.Healthy
	})
	for _, m := range failed[:min(len(failed), maxFailed)] {
		add(m)
	}
}

func tuningGrid(card *bandwidth.Card) grid {
	g := grid{{"TEST", "KERNEL", "LAUNCH", "GB/s", "OF PEAK", ""}}
	for _, trial := range card.Tuning {
		chosen := ""
		if trial.Chosen {
			chosen = "chosen"
		}
		share := bandwidth.Rate{Median: trial.GBs}.PercentOf(card.PeakGBs)
		g = append(g, []string{string(trial.Test), trial.Kernel, fmt.Sprintf("%dx%d", trial.Blocks, trial.Threads), gbs(trial.GBs), percent(share), chosen})
	}
	return g
}

func propertyGrid(card *bandwidth.Card) grid {
	return grid{
		{"PROPERTY", "VALUE"},
		{"UUID", card.UUID},
		{"PCI address", card.BusID},
		{"compute capability", card.Capability},
		{"multiprocessors", fmt.Sprintf("%d at %d MHz", card.Multiprocessors, card.ClockKHz/1000)},
		{"threads in a block", fmt.Sprint(card.MaxThreads)},
		{"memory", fmt.Sprintf("%s, %d bits at %d MHz", bandwidth.FormatBytes(card.MemoryBytes), card.BusBits, card.MemoryClockKHz/1000)},
		{"L2 cache", bandwidth.FormatBytes(card.L2Bytes)},
		{"ECC", fmt.Sprint(card.ECC)},
	}
}

func linkGrid(links []*bandwidth.Link) grid {
	g := grid{append([]string{"LINK", "ROUTE"}, figureHeader...)}
	for _, link := range links {
		cells := figureCells(&link.Figure, link.Reason)
		if link.Error != "" {
			cells = []string{"-", "-", "-", string(bandwidth.Inconclusive), link.Error}
		}
		g = append(g, append([]string{link.String(), string(link.Route)}, cells...))
	}
	return g
}

// coverage describes a card in one line.
func coverage(card *bandwidth.Card) string {
	if card.ScratchBytes == 0 {
		return strings.TrimPrefix(card.UUID+"; not measured", "; ")
	}
	peak := "no rated peak"
	if card.PeakGBs > 0 {
		peak = "rated peak " + gbs(card.PeakGBs) + " GB/s"
	}
	return fmt.Sprintf("%s; %s; measured and verified %s of %s of scratch memory",
		card.UUID, peak, bandwidth.FormatBytes(card.CheckedBytes), bandwidth.FormatBytes(card.ScratchBytes))
}

// causes lists the conditions that can make a card slow. Where the card's rates are not in question, they are labelled as notes.
func causes(report *bandwidth.Report) []string {
	var lines []string
	for _, card := range report.Cards {
		label := "likely cause"
		if card.Verdict == bandwidth.Healthy || card.Verdict == bandwidth.Corrupt {
			label = "note"
		}
		for _, cause := range card.Causes {
			lines = append(lines, fmt.Sprintf("%s: %s: %s", label, card, cause))
		}
	}
	return lines
}
