package sample

import (
	"slices"
	"testing"
	"time"
)

// oneProcess is a tree of the process with this ID.
type oneProcess int

func (p oneProcess) Owner(id int) int {
	if id == int(p) {
		return id
	}
	return 0
}

func TestAFallIsTakenOffThePublishedFiguresOnce(t *testing.T) {
	meter, card, published := new(Meter), new(fakeCard), make([]int64, 3)
	var r *reader
	var sessions []*Session
	for i := range published {
		s := &Session{meter: meter, setting: Setting{Publish: func(_ int, mib int64) { published[i] = mib }}}
		g := &gauge{session: s, card: card, tally: newTally(16000, 0)}
		if r == nil {
			r = newReader(meter, g, new(privateFile), pace{})
		}
		g.reader, s.gauges, sessions = r, []*gauge{g}, append(sessions, s)
		s.Attach(oneProcess(i + 1))
		r.add(g)
	}
	expect := func(when string, want ...int64) {
		t.Helper()
		if !slices.Equal(published, want) {
			t.Errorf("%s: published %v, want %v", when, published, want)
		}
	}
	r.deliver(time.Now(), 3000)
	r.deliverList(list{usedMiB: 3000, entries: []entry{{id: 1, mib: 1000}, {id: 2, mib: 1000}, {id: 3, mib: 1000}}})
	expect("after a list", 1000, 1000, 1000)
	r.deliver(time.Now(), 2400)
	expect("after a fall", 400, 1000, 1000)
	r.deliver(time.Now(), 5000, 4400)
	expect("after a rise and another fall", 0, 800, 1000)
	sessions[0].Close()
	expect("once the first has ended", 0, 0, 800)
	sessions[1].setting.Resizable, sessions[2].setting.Resizable = true, true
	r.deliverList(list{usedMiB: 4400, entries: []entry{{id: 2, mib: 1000}, {id: 3, mib: 1000}}})
	r.deliver(time.Now(), 4100)
	expect("where budgets may shrink", 0, 700, 700)
}

func TestAClaimKeepsWhatWasListedAfterAFall(t *testing.T) {
	claims := []claim{{mib: 1000, fallenMiB: 100}, {mib: 1000, fallenMiB: 700}, {mib: 1000, fallenMiB: 700}}
	deductFalls(claims)
	if got := []int64{claims[0].mib, claims[1].mib, claims[2].mib}; !slices.Equal(got, []int64{900, 400, 1000}) {
		t.Errorf("got %v", got)
	}
}
