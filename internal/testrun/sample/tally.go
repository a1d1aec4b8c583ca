package sample

import "slices"

// A context costs several times as much as either kind of noise, so no test hides in it.
const (
	// idleNoiseMiB allows for the few MiB that starting CUDA takes on every visible card, used or not.
	idleNoiseMiB = 16
	// residentNoiseMiB is how much the memory of a resident, such as a display server, may wander.
	residentNoiseMiB = 32
)

// desktopDriftMiB is how far a desktop's memory may move during a test that is still measured. That is
// more than a context, so it is not ignored as noise is: the peak errs on the high side by as much.
const desktopDriftMiB = 256

// tally is what the readings add up to. Memory is in MiB.
type tally struct {
	unreadable      error // why used memory could not be read
	capacity        int64
	desktop         bool  // see Meter.Desktop
	base, low, last int64 // used memory: before the test, at its lowest and now

	listed   bool  // the tree has been in a list
	blind    bool  // and at some time had no figure there
	absent   bool  // a list has lacked the tree although used memory had risen
	lists    int   // how many there have been
	own      int64 // the tree's memory in the list that trace starts from
	unlisted int64 // the used memory that that list gave to nobody
	// trace is used memory at the last steady list, and after each change since.
	trace []int64
	ended bool // the tree's first process has ended

	window
}

// window is the part of a tally that starts afresh for each test of a long-lived process.
type window struct {
	high     int64 // of used memory
	ownPeak  int64 // in any list
	possible int64 // the most that the tree may have held between two lists
	gap      bool  // nobody read the card for a while
	load     load
}

func newTally(capacity, used int64) tally {
	return tally{capacity: capacity, base: used, low: used, last: used, unlisted: used, trace: []int64{used}, window: window{high: used}}
}

// longestTrace bounds the memory that a run without steady lists takes.
const longestTrace = 1024

func (t *tally) addMemory(used int64) {
	if used == t.last {
		return
	}
	t.last, t.low, t.high = used, min(t.low, used), max(t.high, used)
	if len(t.trace) >= longestTrace {
		t.trace = []int64{0, slices.Max(t.trace), 0} // This gives bounds that are no tighter than the full trace's.
	}
	t.trace = append(t.trace, used)
}

func (t *tally) addList(l list, byOwner map[int]int64) {
	var own int64
	for _, mib := range byOwner {
		t.listed, t.blind = true, t.blind || mib == 0
		own += mib
	}
	t.ownPeak = max(t.ownPeak, own)
	if l.usedMiB != t.last {
		return // The list cannot be matched with a reading, so it only counts towards the peak.
	}
	unlisted, atEnd := l.usedMiB-l.totalMiB(), own
	if own == 0 && (t.own > 0 || t.ended) {
		atEnd = max(0, unlisted-t.unlisted) // A process leaves the list before its memory is freed.
	}
	t.possible = max(t.possible, mostBetween(t.trace, t.own, atEnd))
	t.absent = t.absent || !t.ended && len(byOwner) == 0 && l.usedMiB > t.base+t.noise()
	t.lists, t.own, t.unlisted, t.trace = t.lists+1, own, unlisted, append(t.trace[:0], t.last)
}

// mostBetween returns the most that a tree may have held during a trace of used memory, given what it
// held at the start and at the end. At any reading it holds at most what it started with plus every rise
// so far, and at most what it ends with plus every fall still to come.
func mostBetween(trace []int64, atStart, atEnd int64) (most int64) {
	risen, toFall := int64(0), falls(trace)
	for i, used := range trace {
		if i > 0 {
			risen += max(0, used-trace[i-1])
			toFall -= max(0, trace[i-1]-used)
		}
		most = max(most, min(used, atStart+risen, atEnd+toFall))
	}
	return most
}

func falls(trace []int64) (sum int64) {
	for i := 1; i < len(trace); i++ {
		sum += max(0, trace[i-1]-trace[i])
	}
	return sum
}

// unseen is how far above its listed peak the tree may have been.
func (t *tally) unseen() int64 {
	const anything = 1 << 40 // No list has followed the trace, so the tree may hold any amount now.
	if unseen := max(t.possible, mostBetween(t.trace, t.own, anything)) - t.ownPeak; unseen > t.noise() {
		return unseen
	}
	return 0
}

// surelyHeld is the tree's memory in the last list, less whatever anybody has freed since.
func (t *tally) surelyHeld() int64 { return max(0, t.own-falls(t.trace)) }

// current reports whether the last list still describes the card.
func (t *tally) current() bool { return len(t.trace) == 1 }

func (t *tally) noise() int64 {
	if t.base > residentNoiseMiB {
		return residentNoiseMiB
	}
	return idleNoiseMiB
}

// drift is how far other programs' memory may move without spoiling a measurement by device.
func (t *tally) drift() int64 {
	if t.desktop && t.base > residentNoiseMiB {
		return desktopDriftMiB
	}
	return t.noise()
}

// rise is the most that a test alone may have held. What a desktop freed may have hidden as much of it.
func (t *tally) rise() int64 {
	if rise := t.above(t.high); rise == 0 || !t.desktop {
		return rise
	}
	return t.high - t.low
}

// above returns how far a reading is above the one before the test, or 0 if that is only noise.
func (t *tally) above(used int64) int64 {
	if used-t.base > t.noise() {
		return used - t.base
	}
	return 0
}

// confirmed reports whether a list has shown that the whole rise in used memory was the tree's.
func (t *tally) confirmed() bool { return t.above(t.high) <= t.ownPeak+t.noise() }

// lingers reports whether more is in use than before the test, with no list to say that it is the test's.
func (t *tally) lingers() bool { return t.last-t.base > t.drift() && !t.confirmed() }

// fell reports whether memory that was there before the test has gone, which hides as much of a rise.
func (t *tally) fell() bool { return t.low < t.base-t.drift() }

// outgrew reports whether a list gave the tree more than used memory rose by. Other memory was then freed
// while the tree allocated, or the tree was on the card before the session began.
func (t *tally) outgrew() bool { return t.ownPeak > t.high-t.base+t.noise() }

// still reports whether used memory has stayed where it was before the test.
func (t *tally) still() bool { return t.unreadable == nil && t.above(t.high) == 0 && !t.fell() }

func (t *tally) wasFull() bool { return t.capacity-t.high < t.capacity/100 }
