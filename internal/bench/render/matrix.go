package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// matrix lays links out with a row for each source and a column for each target.
type matrix struct {
	Title string
	Ends  []bandwidth.End
	Cells [][]matrixCell
}

type matrixCell struct {
	Text    string
	Link    *bandwidth.Link // nil where there is none
	Percent int             // of the matrix's fastest link
}

// matrices returns the one-way matrix and the both-ways one, or nothing if no link was measured.
func matrices(report *bandwidth.Report) []matrix {
	if len(report.Links) == 0 {
		return nil
	}
	ends := []bandwidth.End{bandwidth.Host}
	for _, card := range report.Cards {
		ends = append(ends, bandwidth.CardEnd(card.ID))
	}
	ends = slices.DeleteFunc(ends, func(end bandwidth.End) bool {
		return !slices.ContainsFunc(report.Links, func(l *bandwidth.Link) bool { return l.From == end || l.To == end })
	})
	return []matrix{
		newMatrix("One way, from row to column", ends, report.Links, false),
		newMatrix("Both ways at once", ends, report.Links, true),
	}
}

func newMatrix(title string, ends []bandwidth.End, links []*bandwidth.Link, bothWays bool) matrix {
	links = slices.DeleteFunc(slices.Clone(links), func(l *bandwidth.Link) bool { return l.BothWays != bothWays })
	m := matrix{Title: title, Ends: ends, Cells: make([][]matrixCell, len(ends))}
	for i := range ends {
		m.Cells[i] = slices.Repeat([]matrixCell{{Text: "-"}}, len(ends))
	}
	fastest := 0.0
	for _, link := range links {
		fastest = max(fastest, link.Rate.Median)
	}
	for _, link := range links {
		cell := matrixCell{Text: linkText(link), Link: link}
		if link.Error == "" {
			cell.Percent = int(100 * link.Rate.Median / fastest)
		}
		from, to := slices.Index(ends, link.From), slices.Index(ends, link.To)
		if m.Cells[from][to] = cell; bothWays {
			m.Cells[to][from] = cell
		}
	}
	return m
}

func linkText(link *bandwidth.Link) string {
	if link.Error != "" {
		return "failed"
	}
	text := gbs(link.Rate.Median)
	if link.PercentOfPeak > 0 {
		text += fmt.Sprintf(" (%.0f%%)", link.PercentOfPeak)
	}
	if link.Route == bandwidth.ThroughHost {
		text += " via host"
	}
	if link.Has(bandwidth.AbovePeak) {
		text += " " + string(bandwidth.AbovePeak)
	}
	if link.Verdict != "" && link.Verdict != bandwidth.Healthy {
		text += " " + string(link.Verdict)
	}
	return text
}

func (m matrix) grid() grid {
	g := grid{{""}}
	for i, end := range m.Ends {
		g[0] = append(g[0], end.String())
		row := []string{end.String()}
		for _, cell := range m.Cells[i] {
			row = append(row, cell.Text)
		}
		g = append(g, row)
	}
	return g
}

// routes says how the pairs of cards were connected, with a line for each route and reason.
func routes(links []*bandwidth.Link) []string {
	var order []string
	pairs := map[string][]string{}
	for _, link := range links {
		if !link.BothWays || len(link.Cards()) < 2 || link.Route == "" {
			continue
		}
		how := "direct, because " + link.Reason
		if link.Route == bandwidth.ThroughHost {
			how = "through the host, because " + link.Reason
		}
		if pairs[how] == nil {
			order = append(order, how)
		}
		pairs[how] = append(pairs[how], string(link.From)+"<->"+string(link.To))
	}
	lines := make([]string, len(order))
	for i, how := range order {
		lines[i] = fmt.Sprintf("GPUs %s: %s.", strings.Join(pairs[how], ", "), how)
	}
	return lines
}
