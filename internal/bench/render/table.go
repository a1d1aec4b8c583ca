package render

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/phrase"
)

// table is the report as text. The findings and the verdict come last, because people read a CI log from its end.
func table(report *bandwidth.Report, detail Detail) []byte {
	var out bytes.Buffer
	for _, card := range report.Cards {
		writeCard(&out, card, detail)
	}
	writeLinks(&out, report, detail)
	fmt.Fprintf(&out, "%s\n\n", report.Convention)
	writeFindings(&out, "warning", report.Warnings)
	writeFindings(&out, "", report.Findings)
	for _, f := range report.Silenced {
		fmt.Fprintf(&out, "silenced [%s]: %s\n", f.Code, phrase.Printable(f.Message))
	}
	for _, line := range causes(report) {
		fmt.Fprintln(&out, line)
	}
	fmt.Fprintf(&out, "verdict: %s\n", report.Verdict)
	return out.Bytes()
}

// writeFindings labels each finding with its verdict, unless a label is given. A run of findings with
// the same remedy shows it once.
func writeFindings(out *bytes.Buffer, label string, findings []bandwidth.Finding) {
	for i, f := range findings {
		fmt.Fprintf(out, "%s [%s]: %s\n", cmp.Or(label, string(f.Verdict)), f.Code, phrase.Printable(f.Message))
		if i+1 == len(findings) || findings[i+1].Remedy != f.Remedy {
			fmt.Fprintf(out, "  fix: %s\n", f.Remedy)
		}
	}
}

func writeCard(out *bytes.Buffer, card *bandwidth.Card, detail Detail) {
	fmt.Fprintf(out, "%s: %s\n  %s\n\n", card, card.Verdict, coverage(card))
	section := func(shown bool, g grid) {
		if shown && len(g) > 1 {
			g.writeTo(out)
			out.WriteByte('\n')
		}
	}
	section(detail.Properties, propertyGrid(card))
	section(detail.Tuning, tuningGrid(card))
	section(true, memoryGrid(card, detail.EveryChunk || !card.Sampled))
	section(true, skippedGrid(card.Skipped))
}

func writeLinks(out *bytes.Buffer, report *bandwidth.Report, detail Detail) {
	if len(report.Links) == 0 {
		return
	}
	for _, m := range matrices(report) {
		fmt.Fprintf(out, "Links, in GB/s (and of the rated peak). %s:\n", m.Title)
		m.grid().writeTo(out)
	}
	for _, line := range routes(report.Links) {
		fmt.Fprintln(out, line)
	}
	if detail.Properties {
		out.WriteByte('\n')
		linkGrid(report.Links).writeTo(out)
	}
	out.WriteByte('\n')
}

func skippedGrid(skipped []bandwidth.Skipped) grid {
	g := grid{{"SKIPPED", "REASON"}}
	for _, s := range skipped {
		g = append(g, []string{s.String(), s.Reason})
	}
	return g
}

func planTable(plan *bandwidth.Plan) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "Scratch memory: %s. Chunks: %d.\n", bandwidth.FormatBytes(plan.ScratchBytes), len(plan.Chunks))
	if plan.Sampled {
		fmt.Fprintln(&out, "No chunks were named, so they are sampled from all over the memory.")
	}
	chunks := grid{{"CHUNK", "START", "SIZE"}}
	for _, chunk := range plan.Chunks {
		chunks = append(chunks, []string{chunk.String(), fmt.Sprint(chunk.Start), fmt.Sprint(chunk.Size)})
	}
	cases := grid{{"TEST", "MODE", "POOL", "KIND", "BLOCKS", "THREADS"}}
	for _, c := range plan.Cases {
		cases = append(cases, []string{string(c.Test), string(c.Mode), string(c.Pool), string(c.Kind), orByCard(c.Blocks), orByCard(c.Threads)})
	}
	for _, g := range []grid{chunks, cases, skippedGrid(plan.Skipped)} {
		if len(g) > 1 {
			out.WriteByte('\n')
			g.writeTo(&out)
		}
	}
	return out.Bytes()
}

func orByCard(count int) string {
	if count == 0 {
		return "by card"
	}
	return strconv.Itoa(count)
}
