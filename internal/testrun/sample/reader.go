package sample

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/size"
)

const (
	// pollPause is how often the leader reads used memory. It sees a spike of 20 ms several times.
	pollPause = 5 * time.Millisecond
	// followPause is how often the others read the leader's log, and ask for a turn to read a list.
	followPause = 20 * time.Millisecond
	// leaderTimeout is how long the leader's heartbeat may stand still before another takes over.
	leaderTimeout = 60 * time.Millisecond
	// longestGap is the longest time between two readings that does not make a measurement coarse.
	longestGap = 250 * time.Millisecond
	// listShelfLife is how long a list is good for while used memory stays the same.
	listShelfLife = 2 * time.Second
)

// reader feeds one card's readings to this process's gauges.
//
// Of all the readers of a card on the host, one is the leader: it polls the driver, and keeps a log of
// the changes in the card's file. The others follow that log. A follower becomes the leader by writing
// its own ID there, which it does when the leader has resigned or its heartbeat has stopped. If two do
// so at once, the one that finds the other's ID at its next poll goes back to following.
type reader struct {
	meter   *Meter
	card    Source
	file    File
	pace    pace
	id      int64
	stopped chan struct{}
	changed chan struct{} // wakes the loop that reads lists

	polling sync.Mutex // keeps the readings in order
	seen    memoryLog
	heard   time.Time // when this reader last had a reading

	publishing sync.Mutex // keeps the published figures in order

	mu      sync.Mutex
	gauges  []*gauge
	usedMiB int64
	// wanted is when used memory first changed after the last list, or zero if it has not.
	wanted time.Time
}

func newReader(m *Meter, first *gauge, file File, p pace) *reader {
	return &reader{
		meter: m, card: first.card, file: file, pace: p, id: rand.Int64(), usedMiB: first.last,
		seen: readMemoryLog(file), heard: time.Now(),
		stopped: make(chan struct{}), changed: make(chan struct{}, 1),
	}
}

func (r *reader) start() {
	go r.pollMemory()
	if r.meter.Listing != HostIDs {
		go r.pollLists(readList(r.file).id)
	}
}

// stop does not wait for the loops, which may be stuck in the driver.
func (r *reader) stop() {
	close(r.stopped)
	if log := readMemoryLog(r.file); log.leader == r.id {
		log.leader = 0
		log.write(r.file)
	}
}

// sleep reports false if the reader has been stopped.
func (r *reader) sleep(pause time.Duration, wake <-chan struct{}) bool {
	select {
	case <-r.stopped:
		return false
	case <-wake:
	case <-time.After(pause):
	}
	return true
}

func (r *reader) add(g *gauge) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gauges = append(slices.Clip(r.gauges), g)
}

func (r *reader) remove(g *gauge) (left int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gauges = slices.DeleteFunc(slices.Clone(r.gauges), func(other *gauge) bool { return other == g })
	return len(r.gauges)
}

func (r *reader) subscribers() []*gauge {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.gauges
}

func (r *reader) pollMemory() {
	for pause := pollPause; r.sleep(pause, nil); {
		if _, leads := r.poll(false); leads {
			pause = pollPause
		} else {
			pause = min(2*pause, followPause)
		}
	}
}

// readMemory returns a reading that is taken now, and also gives it to the gauges.
func (r *reader) readMemory() int64 {
	usedMiB, _ := r.poll(true)
	return usedMiB
}

// poll catches up with the log. It then asks the driver, if this reader leads or is told to.
func (r *reader) poll(ask bool) (usedMiB int64, leads bool) {
	r.polling.Lock()
	defer r.polling.Unlock()
	log, now := readMemoryLog(r.file), time.Now()
	if now.Sub(r.heard) > longestGap || log.changes-r.seen.changes > logLength {
		r.each((*gauge).noteGap)
	}
	if log.leader != r.id && log.heartbeat != r.seen.heartbeat {
		r.deliver(r.heard, log.since(r.seen.changes)...)
		r.heard = now
	}
	r.seen = log
	// A measurement by device rests on these readings alone, so it does not rely on another process.
	leads = log.leader == 0 || log.leader == r.id || now.Sub(r.heard) > leaderTimeout || slices.ContainsFunc(r.subscribers(), (*gauge).isAlone)
	if leads {
		r.heard = now
	} else if !ask {
		return 0, false
	}
	memory, err := r.card.Memory()
	if err != nil {
		r.each(func(g *gauge) { g.noteError(err) })
		return 0, leads
	}
	usedMiB = size.CeilMiB(memory.Used)
	r.deliver(now, usedMiB)
	if leads && len(r.subscribers()) > 0 {
		r.seen.leader = r.id
		r.seen.add(usedMiB)
		r.seen.write(r.file)
	}
	return usedMiB, leads
}

// deliver passes on readings that were all taken after a time.
func (r *reader) deliver(after time.Time, readings ...int64) {
	for _, usedMiB := range readings {
		r.each(func(g *gauge) { g.noteMemory(usedMiB, after) })
		r.mu.Lock()
		changed := usedMiB != r.usedMiB
		r.usedMiB = usedMiB
		r.mu.Unlock()
		if changed {
			r.publish()
			r.wantList()
		}
	}
}

func (r *reader) each(do func(*gauge)) {
	for _, g := range r.subscribers() {
		do(g)
	}
}

func (r *reader) wantList() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wanted.IsZero() {
		r.wanted = time.Now()
		select {
		case r.changed <- struct{}{}:
		default:
		}
	}
}

// pollLists gets a list whenever one is wanted: another process's if there is a new one from this PID
// namespace, or else the driver's when the host's rate limit allows.
func (r *reader) pollLists(lastID int64) {
	lister, listed := lister{reader: r}, time.Now()
	for pause := followPause; r.sleep(pause, r.changed); {
		r.mu.Lock()
		wanted := r.wanted
		r.mu.Unlock()
		if wanted.IsZero() {
			if pause = r.shelfLife() - time.Since(listed); pause > 0 {
				continue
			}
			wanted = listed.Add(r.shelfLife())
		}
		pause = followPause
		l := readList(r.file)
		if l.id == lastID || l.namespace == 0 || l.namespace != int64(r.meter.Namespace) {
			var ok bool
			if l, ok = lister.read(time.Since(wanted)); !ok {
				continue
			}
			l.write(r.file)
		}
		lastID, listed = l.id, time.Now()
		r.deliverList(l)
	}
}

// shelfLife is short for a card that does not report used memory, where only a list shows a change.
func (r *reader) shelfLife() time.Duration {
	if slices.ContainsFunc(r.subscribers(), (*gauge).isUnreadable) {
		return followPause
	}
	return listShelfLife
}

func (r *reader) deliverList(l list) {
	r.mu.Lock()
	if l.usedMiB == r.usedMiB {
		r.wanted = time.Time{}
	} else {
		r.wanted = time.Now()
	}
	r.mu.Unlock()
	r.each(func(g *gauge) { g.noteList(l) })
	r.publish()
}
