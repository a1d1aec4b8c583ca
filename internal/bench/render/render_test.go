package render

import (
	"encoding/csv"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/size"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

func figure(gbs, peak float64) bandwidth.Figure {
	return bandwidth.NewFigure(bandwidth.Rate{Median: gbs, Low: gbs - 1, High: gbs + 0.5, Confidence: 0.96875, Samples: 6}, 3, peak)
}

func read(chunk int64, gbs float64) *bandwidth.Measurement {
	return &bandwidth.Measurement{
		Case:  bandwidth.Case{Test: bandwidth.Read, Mode: bandwidth.Sequential, Pool: bandwidth.AutoBlocks, Kind: bandwidth.Int4, Blocks: 65536, Threads: 256},
		Chunk: bandwidth.Chunk{Start: chunk * size.GiB, Size: size.GiB}, Chunks: 1, Run: 1,
		Kernel: "bandwidth_read_16_x4", Tuned: true, Figure: figure(gbs, 1000),
	}
}

// sample returns an invented report: a card with a slow chunk and wrong data, and a lost one.
func sample(name string) *bandwidth.Report {
	card := bandwidth.NewCard(3, bandwidth.Properties{Name: name, UUID: "GPU-1234", PeakGBs: 1000, Multiprocessors: 16})
	card.Sampled, card.ScratchBytes, card.CheckedBytes = true, 4*size.GiB, 3*size.GiB
	card.Reference = []*bandwidth.Measurement{read(0, 880), read(0, 800)}
	card.Reference[0].Test, card.Reference[0].Kernel = bandwidth.Copy, "bandwidth_copy_16_x4"
	card.Reference[1].Test, card.Reference[1].Kernel = bandwidth.DriverCopy, ""
	card.Measurements = []*bandwidth.Measurement{read(0, 900), read(1, 450), read(3, 910)}
	card.Tuning = []bandwidth.Trial{{Test: bandwidth.Read, Kernel: "bandwidth_read_16_x4", Blocks: 65536, Threads: 256, GBs: 900, Chosen: true}}
	card.Skipped = []bandwidth.Skipped{{Case: bandwidth.Case{Test: "read", Mode: "dis", Pool: "sb", Kind: "int"}, Reason: "too few blocks"}}
	card.Mismatches = []bandwidth.Mismatch{bandwidth.NewMismatch(4096, 0xf0, 1, "read")}
	card.Causes = []string{"its clocks were throttled by temperature"}
	lost := bandwidth.NewCard(1, bandwidth.Properties{Name: name, UUID: "GPU-5678"})
	lost.Errors = []string{"the GPU does not answer"}
	const refusal = "the driver offers no peer access"
	report := &bandwidth.Report{
		Version: 1, Tool: "0.1.0", CUDAVersion: "12.9", Convention: bandwidth.Convention, Cards: []*bandwidth.Card{card, lost},
		Links: []*bandwidth.Link{
			{From: "host", To: "3", Route: bandwidth.Direct, Medium: bandwidth.PCIe, Size: 64 * size.MiB, PeakGBs: 400, Figure: figure(100, 400)},
			{From: "3", To: "1", Route: bandwidth.ThroughHost, Reason: refusal, Size: 64 * size.MiB, Figure: figure(90, 0)},
			{From: "3", To: "1", BothWays: true, Route: bandwidth.ThroughHost, Reason: refusal, Size: 64 * size.MiB, Error: "cuMemcpyPeerAsync failed"},
		},
	}
	bandwidth.Gate{Against: bandwidth.Standards.Names, PeakShare: 0.6, LinkShare: 0.3, Tolerance: 0.1}.Judge(report)
	return report
}

func rendered(t *testing.T, report *bandwidth.Report, format Format, detail Detail) string {
	t.Helper()
	data, err := Report(report, format, detail)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The JSON and the CSV are version 1 of their formats: fields may be added, and none changed.
func TestGoldenFiles(t *testing.T) {
	for file, detail := range map[string]Detail{
		"report.txt": {}, "detailed.txt": {Properties: true, Tuning: true, EveryChunk: true}, "report.json": {}, "report.csv": {},
	} {
		got := rendered(t, sample("Invented GPU"), FormatOfFile(file), detail)
		if *update {
			if err := os.WriteFile("testdata/"+file, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile("testdata/" + file)
		if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", file, err, diff)
		}
	}
}

func TestThePageIsSelfContainedAndDrawsEachChunkAtItsAddress(t *testing.T) {
	page := rendered(t, sample("Invented GPU"), HTML, Detail{})
	if found := regexp.MustCompile(`(?i)<script|<link|<img|src=|href=|url\(|@import|ZgotmplZ|NaN|Inf\b`).FindString(page); found != "" {
		t.Errorf("the page has %q", found)
	}
	for _, want := range []string{
		// The second of 4 GiB, at 45% of the peak.
		`<line class="bar read" x1="277" x2="498" y1="137.3" y2="137.3">`, `<circle class="failed" cx="387.5" cy="137.3"`,
		`class="slow" title="host -&gt; GPU 3`, "90.0 via host", "rated peak 1000.0", bandwidth.Convention,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in:\n%s", want, page)
		}
	}
}

func TestACardsNameStaysText(t *testing.T) {
	const name = "=1+1,\"<script>\t&"
	if page := rendered(t, sample(name), HTML, Detail{}); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;") {
		t.Errorf("the name is markup in:\n%s", page)
	}
	for format, comma := range map[Format]rune{CSV: ',', Raw: '\t'} {
		reader := csv.NewReader(strings.NewReader(rendered(t, sample(name), format, Detail{})))
		reader.Comma = comma
		if rows, err := reader.ReadAll(); err != nil || rows[1][2] != `'=1+1,"<script> &` {
			t.Errorf("%s: %q, %v", format, rows, err)
		}
	}
}
