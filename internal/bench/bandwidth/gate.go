package bandwidth

import (
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/health"
)

// Standard is a source of expected rates, from which a figure's floor is derived.
type Standard string

// The standards.
const (
	AgainstPeak     Standard = "peak"     // a share of the rated peak
	AgainstBaseline Standard = "baseline" // a saved report
	AgainstSiblings Standard = "siblings" // the run's other cards of the same model
)

// Standards are the words of the gate's flag.
var Standards = Choices[Standard]{Names: []Standard{AgainstPeak, AgainstBaseline, AgainstSiblings}}

// Gate turns figures, and the cards' state as NVML reports it, into verdicts.
type Gate struct {
	Against   []Standard
	PeakShare float64   // of the memory's rated peak, for tuned kernels
	LinkShare float64   // of a link's, for one-way copies to or from the host or over NVLink
	Tolerance float64   // the share by which a figure may trail the baseline or the siblings
	Baseline  *Baseline // or nil
	GPUs      int       // the least number of cards in the machine; 0 takes the baseline's
	Ignored   []finding.Code
	Strict    bool // whether a warning makes the machine unhealthy
}

// Floor is the least rate that passes: the highest that any standard asks for.
type Floor struct {
	GBs      float64  `json:"gb_s"`
	Standard Standard `json:"standard"`
	Basis    string   `json:"basis"` // such as "60% of the rated 3350.0 GB/s"
}

// A figure within nearMargin of its floor is measured again, and one that fails is measured until
// maxAttempts: a passing disturbance must not fail a card.
const (
	nearMargin  = 0.05
	maxAttempts = 3
)

// Doubtful reports whether a judged figure should be measured again.
func (f *Figure) Doubtful() bool {
	switch {
	case f.Floor == nil || f.Verdict == Corrupt:
		return false
	case f.Verdict == Healthy:
		return f.Attempts == 1 && f.Rate.Low < f.Floor.GBs*(1+nearMargin)
	}
	return f.Attempts < maxAttempts
}

// Expected returns the cards and links that the machine should have.
func (g Gate) Expected() health.Expected {
	return health.Expected{GPUs: g.GPUs, Baseline: g.Baseline.Machine()}
}

// Judge sets every floor and verdict of the report, and its findings, gravest first. It may be
// called again once doubtful figures have been superseded.
func (g Gate) Judge(report *Report) {
	all := report.healthFindings(g.Expected())
	for _, card := range report.Cards {
		g.judgeMemory(card, report.Cards)
		all = append(all, card.findings()...)
		if slices.Contains(g.Against, AgainstPeak) {
			all = append(all, card.lowBandwidth()...)
		}
	}
	for _, link := range report.Links {
		g.judgeLink(link, report.Cards)
		all = append(all, link.findings()...)
	}
	g.classifyFindings(report, all)
	report.Verdict = Healthy
	for _, card := range report.Cards {
		card.Verdict = Healthy
	}
	for _, f := range report.Findings {
		report.Verdict = report.Verdict.Worse(f.Verdict)
		for _, card := range report.Cards {
			if slices.Contains(f.Cards, card.ID) {
				card.Verdict = card.Verdict.Worse(f.Verdict)
			}
		}
	}
	if len(report.Cards) == 0 {
		report.Verdict = Inconclusive
	}
}

// classifyFindings sorts findings into those that affect the verdict, the warnings and the silenced ones.
func (g Gate) classifyFindings(report *Report, all []Finding) {
	report.Findings, report.Warnings, report.Silenced = []Finding{}, nil, nil
	for _, f := range all {
		switch {
		case slices.Contains(g.Ignored, f.Code):
			report.Silenced = append(report.Silenced, f)
		case f.Verdict != Healthy:
			report.Findings = append(report.Findings, f)
		case g.Strict:
			f.Verdict = Unhealthy
			report.Findings = append(report.Findings, f)
		default:
			report.Warnings = append(report.Warnings, f)
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return b.Verdict.severity() - a.Verdict.severity() })
}

func (g Gate) judgeMemory(card *Card, all []*Card) {
	siblings := medianRates(slices.DeleteFunc(slices.Clone(all), func(other *Card) bool { return other == card || !other.sameModel(card.Properties) }))
	saved := medianRates(g.Baseline.cardsLike(card.Properties))
	for _, m := range card.All() {
		m.Floor = nil
	}
	_, members := card.bySeries()
	for key, measurements := range members {
		for _, m := range measurements {
			if m.Tuned {
				g.raiseFloor(&m.Figure, AgainstPeak, g.PeakShare, card.PeakGBs)
			}
			g.raiseFloor(&m.Figure, AgainstBaseline, 1-g.Tolerance, saved[key])
			g.raiseFloor(&m.Figure, AgainstSiblings, 1-g.Tolerance, siblings[key])
		}
	}
	for _, m := range card.All() {
		// A kernel that beats the rating shows that the timer or the rating is wrong.
		m.setVerdict(card.Busy, m.exceedsPeak(card.Limits()) && slices.Contains(g.Against, AgainstPeak))
	}
}

// judgeLink does not compare with siblings, because links differ by design, with the slot and the NUMA node.
func (g Gate) judgeLink(link *Link, cards []*Card) {
	link.Floor = nil
	if link.Error == "" && !link.Has(ShortLaunch) {
		// What PCIe gives between two cards, or both ways, depends on the chipset more than on the rating.
		if !link.BothWays && (link.Medium == NVLink || len(link.Cards()) == 1) {
			g.raiseFloor(&link.Figure, AgainstPeak, g.LinkShare, link.PeakGBs)
		}
		g.raiseFloor(&link.Figure, AgainstBaseline, 1-g.Tolerance, g.Baseline.rateOf(link))
	}
	busy := slices.ContainsFunc(cards, func(c *Card) bool { return c.Busy && slices.Contains(link.Cards(), c.ID) })
	link.setVerdict(busy, false)
}

// raiseFloor lifts the figure's floor to a share of a standard's rate, if that is in use and known.
func (g Gate) raiseFloor(f *Figure, standard Standard, share, rate float64) {
	if rate <= 0 || !slices.Contains(g.Against, standard) || (f.Floor != nil && f.Floor.GBs >= share*rate) {
		return
	}
	whose := map[Standard]string{AgainstPeak: "the rated", AgainstBaseline: "the baseline's", AgainstSiblings: "the other cards'"}
	basis := fmt.Sprintf("%.4g%% of %s %.1f GB/s", 100*share, whose[standard], rate)
	f.Floor = &Floor{GBs: rounded(share * rate), Standard: standard, Basis: basis}
}

func (f *Figure) setVerdict(busy, exceedsPeak bool) {
	switch {
	case f.Has(WrongData):
		f.Verdict = Corrupt
	case f.Floor == nil:
		f.Verdict = ""
	case f.Rate.Low >= f.Floor.GBs && !exceedsPeak:
		f.Verdict = Healthy
	case f.Rate.High < f.Floor.GBs && !busy:
		f.Verdict = Slow
	default:
		f.Verdict = Inconclusive
	}
}

// sameModel also compares the multiprocessors, because MIG instances can share a name.
func (p Properties) sameModel(other Properties) bool {
	return p.Name == other.Name && p.Multiprocessors == other.Multiprocessors
}
