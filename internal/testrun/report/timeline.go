package report

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

const (
	cardPixels, rowPixels, mostRowsPixels = 240, 9, 150
	// A wait shorter than this is the ledger's own bookkeeping, and is not drawn.
	shortestWait = 0.05
)

// attempt is one run of a test, real or planned, as the page needs it.
type attempt struct {
	row                  int // Of the table.
	name                 string
	group                record.Group
	start, seconds, wait float64
	budgetMiB            int64
	pooled               bool // It had no budget, so its height is its peak.
	cards                []cardUse
	marks                []string // Classes of the style sheet.
	remarks              []string
}

type cardUse struct {
	card      int    // In Machine.Cards.
	peakMiB   *int64 // Nil if unknown.
	budgetMiB int64  // Set if the test's cards had different budgets.
}

// lane is one chart of the timeline.
type lane struct {
	Title, Note string
	Pixels      int
	Capacity    template.CSS // Where to draw the capacity, if the bars rise above it.
	Bars        []*bar
}

type bar struct {
	block
	Row              int
	Name, Class, Tip string
	Boxes            []template.CSS
	filled           float64 // The part of its amount that it really used.
}

// lanes lays out a chart for each card, one for tests with no card and one for waits.
func lanes(attempts []attempt, cards []inventory.Card, seconds float64) []lane {
	onCard := make([][]*bar, len(cards))
	var onCPU, waiting []*bar
	for i := range attempts {
		a := &attempts[i]
		for _, use := range a.cards {
			onCard[use.card] = append(onCard[use.card], a.barOn(use, max(cards[use.card].CapacityMiB, 1)))
		}
		if len(a.cards) == 0 {
			onCPU = append(onCPU, a.bar(1, ""))
		}
		if a.wait >= shortestWait {
			wait := a.bar(1, "")
			wait.start, wait.end, wait.Class = a.start-a.wait, a.start, "wait"
			waiting = append(waiting, wait)
		}
	}
	var all []lane
	for i, card := range cards {
		all = append(all, cardLane(card, onCard[i], seconds))
	}
	all = appendRows(all, "No GPU", "one row a test", onCPU, seconds)
	return appendRows(all, "Waiting", "started, but held back until the ledger had room", waiting, seconds)
}

func (a *attempt) bar(amount int64, memory string) *bar {
	tip := fmt.Sprintf("%s\n%s, %s from %s%s", a.name, a.group, formatSeconds(a.seconds), formatSeconds(a.start), memory)
	if a.wait >= shortestWait {
		tip += "\nwaited " + formatSeconds(a.wait)
	}
	return &bar{
		// Rounded, or a planned test would seem to overlap the one that starts as it ends.
		block: block{start: Round(a.start), end: Round(a.start + a.seconds), amount: amount},
		Row:   a.row, Name: a.name, filled: 1,
		Class: strings.Join(append([]string{string(a.group)}, a.marks...), " "),
		Tip:   strings.Join(append([]string{tip}, a.remarks...), "\n"),
	}
}

func (a *attempt) barOn(use cardUse, capacity int64) *bar {
	amount, reserved := capacity, "the whole card"
	switch {
	case a.pooled:
		amount, reserved = min(max(*cmp.Or(use.peakMiB, new(int64)), 1), capacity), "nothing, as a new test"
	case a.group == record.Shared:
		amount = min(max(cmp.Or(use.budgetMiB, a.budgetMiB), 1), capacity)
		reserved = size.FormatMiB(amount)
	}
	peak, filled := "unknown", 0.0
	if use.peakMiB != nil {
		peak, filled = size.FormatMiB(*use.peakMiB), min(float64(*use.peakMiB)/float64(amount), 1)
	}
	b := a.bar(amount, fmt.Sprintf("\nreserved %s, peak %s", reserved, peak))
	b.filled = filled
	return b
}

func cardLane(card inventory.Card, bars []*bar, seconds float64) lane {
	capacity := max(card.CapacityMiB, 1)
	top := place(bars, capacity, seconds)
	var reserved, used float64
	for _, b := range bars {
		share := 100 * float64(b.amount) / float64(capacity) * (b.end - b.start) / seconds
		reserved, used = reserved+share, used+share*b.filled
	}
	l := lane{
		Title: fmt.Sprintf("GPU %d: %s", card.Index, model(card)), Pixels: cardPixels, Bars: bars,
		Note: fmt.Sprintf("over the run, %.0f%% of its memory was reserved; known peaks come to %.0f%%", reserved, used),
	}
	if top > capacity {
		l.Capacity = css("bottom:%s%%", float64(capacity)/float64(top))
	}
	return l
}

func appendRows(all []lane, title, note string, bars []*bar, seconds float64) []lane {
	if len(bars) == 0 {
		return all
	}
	rows := place(bars, 1, seconds)
	return append(all, lane{Title: title, Note: note, Pixels: int(min(rows*rowPixels, mostRowsPixels)), Bars: bars})
}

// place works out the bars' boxes, and returns the height that they are scaled to.
func place(bars []*bar, capacity int64, seconds float64) int64 {
	blocks := make([]*block, len(bars))
	for i, b := range bars {
		blocks[i] = &b.block
	}
	top := stack(blocks, capacity)
	for _, b := range bars {
		for _, p := range b.pieces {
			b.Boxes = append(b.Boxes, css("left:%s%%;width:%s%%;bottom:%s%%;height:%s%%;--used:%s%%",
				b.start/seconds, (b.end-b.start)/seconds, float64(p.low)/float64(top), float64(p.size())/float64(top), b.filled))
		}
	}
	return top
}

// css fills a constant format with fractions as percentages. No text of a user's can reach it.
func css(format string, fractions ...float64) template.CSS {
	percentages := make([]any, len(fractions))
	for i, fraction := range fractions {
		percentages[i] = strconv.FormatFloat(math.Round(fraction*1e6)/1e4, 'f', -1, 64)
	}
	return template.CSS(fmt.Sprintf(format, percentages...))
}

type tick struct {
	Label string
	At    template.CSS
}

// ticks marks the time axis at up to 12 round times.
func ticks(seconds float64) []tick {
	step := 0.001
	for _, step = range []float64{0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600} {
		if seconds/step <= 12 {
			break
		}
	}
	for seconds/step > 12 {
		step *= 2
	}
	var marks []tick
	for i := 0.0; i*step < 0.97*seconds; i++ {
		marks = append(marks, tick{span(i * step).Round(span(0.001)).String(), css("left:%s%%", i*step/seconds)})
	}
	return marks
}
