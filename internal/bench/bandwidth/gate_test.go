package bandwidth

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/health"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

func figure(gbs, peak float64) Figure {
	return NewFigure(Rate{Median: gbs, Low: gbs, High: gbs, Samples: 6}, 1, peak)
}

// cardAt returns an H100 whose successive chunks were read at the given rates.
func cardAt(id int, rates ...float64) *Card {
	card := NewCard(id, h100)
	for i, gbs := range rates {
		card.Measurements = append(card.Measurements, &Measurement{
			Case: Case{Test: Read, Mode: Sequential, Pool: AutoBlocks, Kind: Int4}, Chunk: Chunk{int64(i) * gib, gib},
			Chunks: 1, Run: 1, Tuned: true, Figure: figure(gbs, h100.PeakGBs),
		})
	}
	return card
}

func with[T any](value T, change func(T)) T {
	change(value)
	return value
}

func defaultGate() Gate {
	return Gate{Against: Standards.Names, PeakShare: 0.6, LinkShare: 0.3, Tolerance: 0.1}
}

func judged(gate Gate, cards []*Card, links ...*Link) *Report {
	report := &Report{Version: 1, Cards: cards, Links: links}
	gate.Judge(report)
	return report
}

func wantVerdict(t *testing.T, report *Report, verdict Verdict, finding string) {
	t.Helper()
	explained := slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Verdict == verdict && strings.Contains(f.Message, finding) })
	if report.Verdict != verdict || explained != (verdict != Healthy) || (verdict == Healthy && len(report.Findings) > 0) {
		t.Errorf("got %s with %+v; want %s with %q", report.Verdict, report.Findings, verdict, finding)
	}
}

func TestVerdictsOfCards(t *testing.T) {
	unrated := func(c *Card) { c.PeakGBs = 0 }
	for name, c := range map[string]struct {
		cards   []*Card
		verdict Verdict
		finding string
	}{
		"fast":           {[]*Card{cardAt(0, 3100, 2012)}, Healthy, ""},
		"one slow chunk": {[]*Card{cardAt(0, 3100, 2011, 3100)}, Slow, "1GiB+1GiB: 2011.0 GB/s is below the floor of 2011.4 (60% of the rated 3352.3 GB/s); 1 of 3"},
		"behind siblings": {
			[]*Card{cardAt(0, 3100), cardAt(5, 2700), cardAt(2, 3100)}, Slow,
			"GPU 5 (H100): read seq auto int4 at 0+1GiB: 2700.0 GB/s is below the floor of 2790.0 (90% of the other cards' 3100.0",
		},
		"another model":     {[]*Card{cardAt(0, 3100), with(cardAt(1, 2700), func(c *Card) { c.Name = "H800" })}, Healthy, ""},
		"a smaller slice":   {[]*Card{cardAt(0, 3100), with(cardAt(1, 2700), func(c *Card) { c.Multiprocessors = 60 })}, Healthy, ""},
		"straddles":         {[]*Card{with(cardAt(0, 2100), func(c *Card) { c.Measurements[0].Rate.Low = 1900 })}, Inconclusive, "both sides"},
		"busy":              {[]*Card{with(cardAt(0, 1000), func(c *Card) { c.Busy = true })}, Inconclusive, "another process"},
		"busy but fast":     {[]*Card{with(cardAt(0, 3100), func(c *Card) { c.Busy = true })}, Healthy, ""},
		"impossible":        {[]*Card{cardAt(0, 3600)}, Inconclusive, "above the rated peak"},
		"helped by L2":      {[]*Card{cardAt(0, 3400)}, Healthy, ""},
		"unmeasured":        {[]*Card{cardAt(0)}, Inconclusive, "no figure could be judged"},
		"only the cache":    {[]*Card{with(cardAt(0, 3100), func(c *Card) { c.Measurements[0].FlagIf(true, FitsInL2) })}, Inconclusive, "too little"},
		"unrated":           {[]*Card{with(cardAt(0, 3100), unrated)}, Inconclusive, "no rated peak"},
		"unrated siblings":  {[]*Card{with(cardAt(0, 3100), unrated), with(cardAt(1, 3000), unrated)}, Healthy, ""},
		"stopped":           {[]*Card{with(cardAt(0, 3100), func(c *Card) { c.Errors = []string{"lost"} })}, Inconclusive, "not measured to the end: lost"},
		"slow beats unsure": {[]*Card{cardAt(0), cardAt(1, 100)}, Slow, "GPU 1"},
		"corrupt beats slow": {
			[]*Card{with(cardAt(0, 100), func(c *Card) { c.Mismatches = []Mismatch{NewMismatch(4096, 0xf0, 1, "read")} })}, Corrupt,
			"offset 4096 (0x1000): expected 0x00000000000000f0, actual 0x00000000000000f1",
		},
	} {
		t.Run(name, func(t *testing.T) { wantVerdict(t, judged(defaultGate(), c.cards), c.verdict, c.finding) })
	}
	if got := judged(defaultGate(), nil).Verdict; got != Inconclusive {
		t.Errorf("a machine with no cards is %s", got)
	}
}

func TestSoundCardsDoNotMakeUpForALostOne(t *testing.T) {
	machine := &health.Machine{GPUs: []health.GPU{{Used: true}, {Card: inventory.Card{Index: 1}, Used: true, Error: "it fell"}}}
	report := &Report{Cards: []*Card{cardAt(0, 3100)}, Machine: machine}
	defaultGate().Judge(report)
	wantVerdict(t, report, Inconclusive, "GPU 1 (unreadable): it does not answer")
}

func TestARateBetweenTheFloorAndTheUsualIsAWarning(t *testing.T) {
	for _, c := range []struct {
		test    Test
		percent float64
		warns   bool
	}{{Read, 85, false}, {Read, 83, true}, {Read, 61, true}, {Copy, 79, false}, {Copy, 70, true}} {
		card := cardAt(0, c.percent/100*h100.PeakGBs)
		card.Measurements[0].Test = c.test
		report := judged(defaultGate(), []*Card{card})
		if wantVerdict(t, report, Healthy, ""); (len(report.Warnings) == 1) != c.warns {
			t.Errorf("%+v: the warnings are %v", c, report.Warnings)
		}
	}
	gate := defaultGate()
	gate.Strict = true
	wantVerdict(t, judged(gate, []*Card{cardAt(0, 2500)}), Unhealthy, "74.6% of the rated peak")
	gate.Ignored = []finding.Code{finding.LowBandwidth}
	if report := judged(gate, []*Card{cardAt(0, 2500)}); report.Verdict != Healthy || len(report.Silenced) != 1 {
		t.Errorf("with the code silenced: %+v", report)
	}
}

func TestOnlyTheNamedStandardsApply(t *testing.T) {
	gate := defaultGate()
	gate.Against = []Standard{AgainstPeak}
	wantVerdict(t, judged(gate, []*Card{cardAt(0, 3100), cardAt(1, 2100)}), Healthy, "")
	gate.Against = []Standard{AgainstSiblings}
	wantVerdict(t, judged(gate, []*Card{cardAt(0, 100), cardAt(1, 100)}), Healthy, "")
	wantVerdict(t, judged(gate, []*Card{cardAt(0, 3100)}), Inconclusive, "--gate names nothing")
}

func linkAt(from, to End, medium Medium, gbs, peak float64) *Link {
	return &Link{From: from, To: to, Medium: medium, Route: Direct, Size: 64 * mib, PeakGBs: peak, Figure: figure(gbs, peak)}
}

func TestVerdictsOfLinks(t *testing.T) {
	for name, c := range map[string]struct {
		link    *Link
		verdict Verdict
		finding string
	}{
		"host":        {linkAt(Host, "0", PCIe, 55, 63), Healthy, ""},
		"slow host":   {linkAt(Host, "0", PCIe, 12, 63), Slow, "host -> GPU 0: 12.0 GB/s is below the floor of 18.9"},
		"PCIe peers":  {linkAt("0", "1", PCIe, 5, 63), Healthy, ""},
		"slow NVLink": {linkAt("0", "1", NVLink, 40, 450), Slow, "GPU 0 -> GPU 1"},
		"short":       {with(linkAt(Host, "0", PCIe, 1, 63), func(l *Link) { l.FlagIf(true, ShortLaunch) }), Healthy, ""},
		"failed":      {&Link{From: "0", To: "1", Error: "lost"}, Inconclusive, "not measured: lost"},
	} {
		t.Run(name, func(t *testing.T) {
			wantVerdict(t, judged(defaultGate(), []*Card{cardAt(0, 3100), cardAt(1, 3100)}, c.link), c.verdict, c.finding)
		})
	}
}

func TestFiguresNearOrBelowTheFloorAreMeasuredAgain(t *testing.T) {
	for gbs, want := range map[float64]int{3100: 1, 2050: 2, 1000: 3} {
		cards := []*Card{cardAt(0, gbs)}
		f := &cards[0].Measurements[0].Figure
		for judged(defaultGate(), cards); f.Doubtful(); judged(defaultGate(), cards) {
			f.Supersede(figure(gbs, h100.PeakGBs))
		}
		if f.Attempts != want {
			t.Errorf("%v GB/s was measured %d times, want %d", gbs, f.Attempts, want)
		}
	}
}

func TestALaterAttemptClearsSlownessButNotWrongData(t *testing.T) {
	card := cardAt(0, 1000, 1000)
	card.Measurements[1].FlagIf(true, WrongData)
	for _, m := range card.Measurements {
		m.Supersede(figure(3100, h100.PeakGBs))
	}
	judged(defaultGate(), []*Card{card})
	if a, b := card.Measurements[0].Verdict, card.Measurements[1].Verdict; a != Healthy || b != Corrupt {
		t.Errorf("the verdicts are %s and %s", a, b)
	}
}

func baselineOf(t *testing.T, cards []*Card, links ...*Link) *Baseline {
	t.Helper()
	data, err := document.Marshal(judged(defaultGate(), cards, links...))
	if err != nil {
		t.Fatal(err)
	}
	baseline, err := ParseBaseline("good.json", data)
	if err != nil {
		t.Fatal(err)
	}
	return baseline
}

func TestABaselineSetsFloorsFromItsSoundCards(t *testing.T) {
	gate := defaultGate()
	gate.Baseline = baselineOf(t, []*Card{cardAt(0, 3000, 3100, 3200), cardAt(1, 500)}, linkAt(Host, "0", PCIe, 55, 63))
	wantVerdict(t, judged(gate, []*Card{cardAt(0, 2800)}, linkAt(Host, "0", PCIe, 50, 63)), Healthy, "")
	wantVerdict(t, judged(gate, []*Card{cardAt(7, 2700)}), Slow, "90% of the baseline's 3100.0")
	wantVerdict(t, judged(gate, []*Card{cardAt(0, 3100)}, linkAt(Host, "0", PCIe, 27, 63)), Slow, "90% of the baseline's 55.0")
}

func TestABaselineThatCannotServeIsRefused(t *testing.T) {
	other := with(cardAt(0, 3100), func(c *Card) { c.Name = "H200" })
	for want, saved := range map[string]*Card{"another card model (H200": other, "its verdict there is slow": cardAt(0, 500)} {
		if err := baselineOf(t, []*Card{saved}).CheckModel(cardAt(0)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for text, want := range map[string]string{
		`{"version": 1, "chunks": []}`:                                      "no measured cards",
		`{"version": 2, "cards": []}`:                                       "version",
		`{"version": 1, "cards": [null]}`:                                   "has no name",
		`{"version": 1, "cards": [{"name": "a", "reference": [null]}]}`:     "no positive",
		`{"version": 1, "cards": [{"name": "a", "measurements": [{}]}]}`:    "no positive",
		`{"version": 1, "cards": [{"name": "a"}], "links": [{"to": "0"}]}`:  "no positive",
		`{"version": 1, "verdict": "unhealthy", "machine": {"gpus": [{}]}}`: "when the machine is healthy",
		"record,card\n": "bad.json:1",
	} {
		if _, err := ParseBaseline("bad.json", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
