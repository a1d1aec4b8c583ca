package profiler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// attempt is one run of a test, with a record for each shard.
type attempt struct {
	Cards   int              `json:"cards"` // as asked for; 0 is all
	First   bool             `json:"first,omitempty"`
	Failure string           `json:"failure,omitempty"`
	Records []*record.Record `json:"records"`
}

// ended reports a failure or a skip, after which more runs would show nothing new.
func (a attempt) ended() bool {
	return slices.ContainsFunc(a.Records, func(r *record.Record) bool { return !r.Passed || r.Skipped })
}

func (a attempt) most(figure func(*record.Record) int) (most int) {
	for _, r := range a.Records {
		most = max(most, figure(r))
	}
	return most
}

func (a attempt) touched() int { return a.most((*record.Record).CardsTouched) }
func (a attempt) visible() int { return a.most(func(r *record.Record) int { return len(r.Cards) }) }

func (a attempt) peak() (most int64, known bool) {
	for _, r := range a.Records {
		peak, known := r.PeakMiB()
		if !known {
			return 0, false
		}
		most = max(most, peak)
	}
	return most, true
}

func (a attempt) distrust() (reason string) {
	for _, r := range a.Records {
		reason = cmp.Or(reason, r.Distrust)
	}
	return reason
}

// history decides a test's next run from those it has had.
//
// Some tests need to see more cards than they use, and fail or do less when the others are hidden.
// If that happens twice in a row, both runs are dropped and the test gets twice as many cards. If it
// happens only once, the test is flaky and the run is kept. For example, a test that uses one of four
// cards and skips itself with fewer than two runs with 4, 1, 1 and then always 2 cards.
type history struct {
	test     Test
	cards    int       // for the next run; 0 is all
	kept     []attempt // those that go into the profile
	wide     *attempt  // the first run that was measured with all cards
	suspect  *attempt  // a run with fewer cards than wide that failed, skipped or used fewer
	settled  bool      // a run with fewer cards than wide has done as much
	minCards int       // set once the test has needed more cards than it touches
	over     bool      // it failed or skipped, so it is not run again
}

// next returns the runs that the test still lacks.
func (h *history) next(runs int) Job {
	job := Job{Name: h.test.Name, Cards: h.cards, Runs: runs - len(h.kept)}
	switch {
	case h.over:
		job.Runs = 0
	case len(h.kept) == 0:
		job.Runs = 1
	default:
		job.Seconds = h.kept[0].Records[0].Seconds
	}
	return job
}

// add takes a finished run into account. It returns a note for the user, or "".
func (h *history) add(a attempt) (note string) {
	switch {
	case h.over:
	case h.minCards > 0 && a.Cards != 0 && a.Cards < h.minCards: // a late run of a batch that had too few cards
	case !h.fellShort(a):
		h.settled = h.settled || h.wide != nil && a.visible() < h.wide.visible()
		if h.suspect != nil {
			h.keep(*h.suspect)
		}
		h.suspect = nil
		h.keep(a)
	case h.suspect == nil:
		h.suspect = &a
	default:
		h.suspect, h.cards = nil, min(2*h.cards, h.wide.visible())
		h.minCards = h.cards
		return fmt.Sprintf("fails or does less with %s; trying %d.", phrase.Plural(a.Cards, "card"), h.cards)
	}
	return ""
}

// fellShort reports whether a run with some cards hidden did less than the run with all of them.
func (h *history) fellShort(a attempt) bool {
	if h.wide == nil || h.settled || a.Cards == 0 || a.Cards >= h.wide.visible() {
		return false
	}
	_, known := a.peak()
	return a.ended() || known && a.touched() < h.wide.touched()
}

func (h *history) keep(a attempt) {
	if h.over {
		return
	}
	h.kept, h.over = append(h.kept, a), a.ended()
	if _, known := a.peak(); known && h.wide == nil {
		h.wide, h.cards = &a, max(1, a.touched())
	}
}

func (h *history) addTo(p *profile.Profile) {
	var records []*record.Record
	for _, a := range h.kept {
		records = append(records, a.Records...)
	}
	test := profile.Of(records)
	if last := h.kept[len(h.kept)-1]; last.Failure != "" {
		test.Failure = last.Failure
	} else if h.minCards > 0 {
		test.MinGPUs, test.GPUs = h.minCards, max(test.GPUs, h.minCards)
	}
	p.Tests[h.test.Name] = test
}
