package render

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// The plot's place in the chart's SVG, whose view box is in page.html.
const (
	plotLeft, plotWidth = 56.0, 884.0
	plotTop, plotHeight = 24.0, 206.0
)

// chart is bandwidth by address for one pool and kind of one card, with a colour for each test.
type chart struct {
	Title          string
	Tests          []bandwidth.Test
	Bars           []bar
	XTicks, YTicks []tick
	Peak           *tick
	Floors         []bar
}

// bar is a horizontal stroke over a chunk.
type bar struct {
	X1, X2, Y float64
	Test      bandwidth.Test
	Failed    bool
	Label     string
}

// Middle is where a failed bar is marked.
func (b bar) Middle() float64 { return tenths((b.X1 + b.X2) / 2) }

type tick struct {
	At    float64
	Label string
}

// charts has one chart for each pool and kind that was measured a chunk at a time.
func charts(card *bandwidth.Card) []chart {
	var titles []string
	groups := map[string][]*bandwidth.Measurement{}
	for _, m := range card.Measurements {
		if m.Mode != bandwidth.Sequential {
			continue
		}
		title := fmt.Sprintf("GB/s by address: pool %s, kind %s", m.Pool, m.Kind)
		if groups[title] == nil {
			titles = append(titles, title)
		}
		groups[title] = append(groups[title], m)
	}
	var all []chart
	for _, title := range titles {
		all = append(all, newChart(title, card, groups[title]))
	}
	return all
}

func newChart(title string, card *bandwidth.Card, measurements []*bandwidth.Measurement) chart {
	top, end := card.PeakGBs, int64(0)
	for _, m := range measurements {
		top, end = max(top, m.Rate.Median), max(end, m.End())
	}
	x := func(offset int64) float64 { return tenths(plotLeft + plotWidth*float64(offset)/float64(end)) }
	y := func(rate float64) float64 { return tenths(plotTop + plotHeight*(1-rate/top)) }

	c := chart{Title: title}
	for _, group := range byCase(measurements) {
		c.Tests = append(c.Tests, group[0].Test)
	}
	for _, m := range measurements {
		const narrowest = 3
		b := bar{X1: x(m.Start), X2: max(x(m.End()), x(m.Start)+narrowest), Y: y(m.Rate.Median), Test: m.Test}
		b.Failed = m.Verdict != "" && m.Verdict != bandwidth.Healthy
		b.Label = fmt.Sprintf("%s at %s: %s GB/s %s", m.Test, m.Chunk, gbs(m.Rate.Median), m.Verdict)
		c.Bars = append(c.Bars, b)
		if m.Floor != nil && m.Floor.GBs <= top {
			c.Floors = append(c.Floors, bar{X1: b.X1, X2: b.X2, Y: y(m.Floor.GBs), Label: "floor: " + m.Floor.Basis})
		}
	}
	// Equal rates stay visible, since the page gives reads the widest stroke and copies the narrowest.
	depth := map[bandwidth.Test]int{bandwidth.Read: 0, bandwidth.Write: 1, bandwidth.Copy: 2}
	slices.SortStableFunc(c.Bars, func(a, b bar) int { return depth[a.Test.Plain()] - depth[b.Test.Plain()] })
	for offset, step := int64(0), int64(1)<<int(math.Ceil(math.Log2(float64(end)/8))); offset <= end; offset += step {
		c.XTicks = append(c.XTicks, tick{x(offset), bandwidth.FormatBytes(offset)})
	}
	for i, step := 0.0, roundStep(top/5); i*step <= top; i++ {
		c.YTicks = append(c.YTicks, tick{y(i * step), fmt.Sprintf("%.5g", i*step)})
	}
	if card.PeakGBs > 0 {
		c.Peak = &tick{y(card.PeakGBs), "rated peak " + gbs(card.PeakGBs)}
	}
	return c
}

// roundStep returns the next number up that is 1, 2 or 5 times a power of ten.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

func tenths(value float64) float64 { return math.Round(value*10) / 10 }
