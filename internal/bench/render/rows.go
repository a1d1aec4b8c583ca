package render

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// columns are part of the contract: add new ones at the end.
var columns = strings.Fields(`record card name to test mode pool kind start size chunks run blocks threads launches
	gb_s gb_s_low gb_s_high samples percent_of_peak bytes_counted floor_gb_s verdict flags route note code remedy`)

type row map[string]any

func reportRows(report *bandwidth.Report) grid {
	var rows []row
	for _, card := range report.Cards {
		rows = append(rows, cardRows(card)...)
	}
	for _, link := range report.Links {
		rows = append(rows, linkRow(link))
	}
	addFindings := func(record string, findings []bandwidth.Finding) {
		for _, f := range findings {
			rows = append(rows, row{"record": record, "verdict": f.Verdict, "note": f.Message, "code": f.Code, "remedy": f.Remedy})
		}
	}
	addFindings("finding", report.Findings)
	addFindings("warning", report.Warnings)
	addFindings("silenced", report.Silenced)
	rows = append(rows, row{"record": "machine", "verdict": report.Verdict, "note": report.Convention})

	g := grid{columns}
	for _, r := range rows {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = cell(r[column])
		}
		g = append(g, cells)
	}
	return g
}

func cardRows(card *bandwidth.Card) []row {
	rows := []row{{"record": "card", "size": card.CheckedBytes, "verdict": card.Verdict, "note": strings.Join(card.Causes, "; ")}}
	counted := map[bandwidth.Test]string{bandwidth.Read: "read", bandwidth.Write: "written", bandwidth.Copy: "read+written"}
	for i, m := range card.All() {
		r := row{
			"record": "memory", "start": m.Start, "size": m.Size, "chunks": m.Chunks, "run": m.Run,
			"bytes_counted": counted[m.Test.Plain()], "note": m.Kernel,
		}
		if i < len(card.Reference) {
			r["record"] = "reference"
		}
		rows = append(rows, r.withCase(m.Case).withFigure(&m.Figure))
	}
	for _, skipped := range card.Skipped {
		rows = append(rows, row{"record": "skipped", "note": skipped.Reason}.withCase(skipped.Case))
	}
	for _, r := range rows {
		r["card"], r["name"] = card.ID, card.Name
	}
	return rows
}

func linkRow(link *bandwidth.Link) row {
	r := row{
		"record": "link", "card": string(link.From), "to": string(link.To), "test": "one-way", "size": link.Size,
		"bytes_counted": "payload", "route": link.Route, "note": link.Reason,
	}
	if link.BothWays {
		r["test"] = "both-ways"
	}
	if link.Error != "" {
		r["verdict"], r["note"] = bandwidth.Inconclusive, link.Error
		return r
	}
	return r.withFigure(&link.Figure)
}

func (r row) withCase(c bandwidth.Case) row {
	maps.Copy(r, row{"test": c.Test, "mode": c.Mode, "pool": c.Pool, "kind": c.Kind, "blocks": c.Blocks, "threads": c.Threads})
	return r
}

func (r row) withFigure(f *bandwidth.Figure) row {
	maps.Copy(r, row{
		"gb_s": f.Rate.Median, "gb_s_low": f.Rate.Low, "gb_s_high": f.Rate.High, "samples": f.Rate.Samples,
		"launches": f.Launches, "verdict": f.Verdict, "flags": strings.Trim(fmt.Sprint(f.Flags), "[]"),
	})
	if f.PercentOfPeak > 0 {
		r["percent_of_peak"] = f.PercentOfPeak
	}
	if f.Floor != nil {
		r["floor_gb_s"] = f.Floor.GBs
	}
	return r
}

// cell keeps text on one line, and stops a spreadsheet from running it as a formula.
func cell(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	text := strings.Join(strings.Fields(fmt.Sprint(value)), " ")
	if text != "" && strings.ContainsRune("=+-@", rune(text[0])) {
		return "'" + text
	}
	return text
}

func planRows(plan *bandwidth.Plan) grid {
	g := grid{{"start", "size"}}
	for _, chunk := range plan.Chunks {
		g = append(g, []string{cell(chunk.Start), cell(chunk.Size)})
	}
	return g
}

func delimited(g grid, format Format) ([]byte, error) {
	var out bytes.Buffer
	writer := csv.NewWriter(&out)
	if format == Raw {
		writer.Comma = '\t'
	}
	err := writer.WriteAll(g)
	return out.Bytes(), err
}
