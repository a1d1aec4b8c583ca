package runner

import (
	"slices"

	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// confirmations holds the tests that wait to run alone.
//
// A broken build would have every test confirmed, one at a time. So once a number of failures of one
// kind have failed alone too, the rest of that kind are reported as unconfirmed. The run has failed by
// then in any case. Kinds are counted apart, so that a few real bugs do not leave the victims of a
// full card unconfirmed. A confirmation that ends in a pass costs nothing of the limit, and a skip is
// always confirmed, since nothing else would show that a test was hidden.
type confirmations struct {
	limit    int
	waiting  []doubt
	underWay bool            // Some have run, and the rest follow before any other test.
	upheld   [doubtKinds]int // How many tests of each kind have ended by failing alone too.
}

// doubt is a verdict that sharing may have caused.
type doubt struct {
	task int
	kind doubtKind
	what string // The verdict, in words.
}

type doubtKind int

const (
	mustRun doubtKind = iota // Another attempt of a test that already runs alone.
	doubtfulSkip
	doubtfulMemory
	doubtfulTimeout
	doubtfulFailure
	doubtKinds
)

func kindOf(end *ending) doubtKind {
	switch {
	case end.Verdict == suite.Skipped:
		return doubtfulSkip
	case end.Verdict == suite.TimedOut:
		return doubtfulTimeout
	case end.ranOutOfMemory():
		return doubtfulMemory
	}
	return doubtfulFailure
}

// add queues a doubt. A retry goes first, so that its test has ended, and counts towards the limit,
// before the next one is weighed.
func (c *confirmations) add(d doubt) {
	if d.kind == mustRun {
		c.waiting = slices.Insert(c.waiting, 0, d)
	} else {
		c.waiting = append(c.waiting, d)
	}
}

// next removes the first doubt, and reports whether the limit allows its confirmation.
func (c *confirmations) next() (d doubt, affordable bool) {
	d, c.waiting = c.waiting[0], c.waiting[1:]
	c.underWay = len(c.waiting) > 0
	return d, d.kind <= doubtfulSkip || c.upheld[d.kind] < c.limit
}
