package bandwidth

import (
	"cmp"
	"slices"
)

// Flag is a reason to read a figure with care.
type Flag string

// The flags.
const (
	AbovePeak   Flag = "above-peak"   // faster than the hardware is rated
	FitsInL2    Flag = "fits-in-l2"   // the cache was measured, not the memory
	NearL2      Flag = "near-l2"      // small enough for the cache to serve a part
	ShortLaunch Flag = "short-launch" // small enough for the cost of a launch to show
	HostClock   Flag = "host-clock"   // timed by the host, so it includes the host's delays
	Contended   Flag = "contended"    // one chunk of a concurrent case, which shared the card
	Unstable    Flag = "unstable"     // the time ran out before the median was stable
	WrongData   Flag = "wrong-data"
)

// Figure is one measured rate, with its floor and verdict.
type Figure struct {
	Rate          Rate    `json:"gb_s"`
	PercentOfPeak float64 `json:"percent_of_peak,omitempty"`
	Launches      int     `json:"launches"` // in each sample
	Attempts      int     `json:"attempts"` // more than one if it was near its floor, or below
	Flags         []Flag  `json:"flags,omitempty"`
	Floor         *Floor  `json:"floor,omitempty"`
	Verdict       Verdict `json:"verdict,omitempty"`
}

// NewFigure returns a first attempt. A peak of 0 is unknown.
func NewFigure(rate Rate, launches int, peak float64) Figure {
	figure := Figure{Rate: rate, PercentOfPeak: rate.PercentOf(peak), Launches: launches, Attempts: 1}
	figure.FlagIf(figure.PercentOfPeak > 100, AbovePeak)
	figure.FlagIf(!rate.Stable(), Unstable)
	return figure
}

// FlagIf adds a flag, once, if the condition holds.
func (f *Figure) FlagIf(condition bool, flag Flag) {
	if condition && !f.Has(flag) {
		f.Flags = append(f.Flags, flag)
	}
}

// Has reports whether the figure has any of the flags.
func (f *Figure) Has(flags ...Flag) bool {
	return slices.ContainsFunc(f.Flags, func(flag Flag) bool { return slices.Contains(flags, flag) })
}

// Supersede replaces the figure with a later attempt. It keeps the WrongData flag of an earlier one.
func (f *Figure) Supersede(later Figure) {
	later.Attempts = f.Attempts + 1
	later.FlagIf(f.Has(WrongData), WrongData)
	*f = later
}

// Measurement is the figure of one case on one chunk, or on several at once.
type Measurement struct {
	Case // with the blocks and threads that were launched
	// Chunk is the chunk. For several it is the first one's start, and the sum of their sizes.
	Chunk
	Chunks int    `json:"chunks"`
	Run    int    `json:"run"` // from 1
	Kernel string `json:"kernel,omitempty"`
	Stride int64  `json:"stride,omitempty"` // of the first chunk
	// Tuned says that the kernel and its shape are the fastest known, so the peak gate applies.
	Tuned bool `json:"tuned"`
	Figure
}

func (m *Measurement) String() string { return m.Case.String() + " at " + m.Chunk.String() }

// FlagSize flags a working set that is too small to measure the card's memory.
func (m *Measurement) FlagSize(card Limits) {
	const cacheMultiple = 4
	m.FlagIf(m.Size <= card.L2Bytes, FitsInL2)
	m.FlagIf(m.Size > card.L2Bytes && m.Size < cacheMultiple*card.L2Bytes, NearL2)
	m.FlagIf(isShortLaunch(card.PeakGBs, m.Size), ShortLaunch)
}

// isShortLaunch reports whether so many bytes pass so quickly that the cost of their launch shows.
func isShortLaunch(gbs float64, bytes int64) bool {
	const launchSeconds = 50e-6
	return float64(bytes) < gbs*1e9*launchSeconds
}

// exceedsPeak reports whether the rate would beat the rated peak even if the cache had served all
// that it can hold.
func (m *Measurement) exceedsPeak(card Limits) bool {
	return m.Has(AbovePeak) && m.Rate.Median*float64(m.Size-card.L2Bytes) > card.PeakGBs*float64(m.Size)
}

// measuresMemory reports whether the figure depends on the card's memory alone, so that it can be judged.
func (m *Measurement) measuresMemory() bool {
	return m.Test != DriverCopy && !m.Has(FitsInL2, NearL2, ShortLaunch, HostClock, Contended)
}

// series identifies measurements that should agree, at any address of any card of one model.
type series struct {
	Case
	size      int64
	chunks    int
	stride    int64
	tuned     bool
	reference bool
}

func (m *Measurement) series(reference bool) series {
	s := series{Case: m.Case, size: m.Size, chunks: m.Chunks, stride: m.Stride, tuned: m.Tuned, reference: reference}
	if m.Pool == AutoBlocks {
		s.Blocks = 0 // The tuning pass may choose differently each time.
	}
	if m.Tuned {
		s.Threads = 0
	}
	if reference {
		s.size = 0 // It may shrink with the free memory.
	}
	return s
}

// bySeries groups the card's measurements that can be judged. The series are in order of first appearance.
func (c *Card) bySeries() (order []series, members map[series][]*Measurement) {
	members = map[series][]*Measurement{}
	for i, m := range c.All() {
		if !m.measuresMemory() {
			continue
		}
		key := m.series(i < len(c.Reference))
		if members[key] == nil {
			order = append(order, key)
		}
		members[key] = append(members[key], m)
	}
	return order, members
}

// medianRates returns each series' median over the cards, of each card's own median. Figures that
// cannot be trusted are left out.
func medianRates(cards []*Card) map[series]float64 {
	perCard := map[series][]float64{}
	for _, card := range cards {
		_, members := card.bySeries()
		for key, measurements := range members {
			var rates []float64
			for _, m := range measurements {
				if !m.Has(AbovePeak, WrongData) {
					rates = append(rates, m.Rate.Median)
				}
			}
			if len(rates) > 0 {
				perCard[key] = append(perCard[key], Median(rates))
			}
		}
	}
	medians := make(map[series]float64, len(perCard))
	for key, rates := range perCard {
		medians[key] = Median(rates)
	}
	return medians
}

// ByRate orders measurements from the slowest.
func ByRate(a, b *Measurement) int { return cmp.Compare(a.Rate.Median, b.Rate.Median) }
