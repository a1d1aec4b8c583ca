package gate

import (
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// The first tests to arrive would take the cards whatever their rank. So the first arrivals are kept
// until every test has been heard of, or none has for gatherQuiet, but for no longer than gatherLimit.
const (
	gatherQuiet = 700 * time.Millisecond
	gatherLimit = 4 * time.Second
)

// feed passes arrivals to the engine in batches. Adding one never blocks.
type feed struct {
	out   chan runner.Arrival
	news  chan struct{}
	tests int

	mu      sync.Mutex
	pending []runner.Arrival
	heard   map[int]bool
	closed  bool
}

func newFeed(tests int) *feed {
	return &feed{out: make(chan runner.Arrival), news: make(chan struct{}, 1), tests: tests, heard: map[int]bool{}}
}

func (f *feed) add(arrival runner.Arrival) {
	f.update(func() { f.pending, f.heard[arrival.Test] = append(f.pending, arrival), true })
}

// close ends the arrivals, after those that are pending.
func (f *feed) close() { f.update(func() { f.closed = true }) }

func (f *feed) update(change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	select {
	case f.news <- struct{}{}:
	default:
	}
}

// run delivers until the feed is closed, or the engine has stopped listening.
func (f *feed) run(stopped <-chan struct{}) {
	defer close(f.out)
	<-f.news
	f.gather()
	for {
		f.mu.Lock()
		batch, closed := f.pending, f.closed
		f.pending = nil
		f.mu.Unlock()
		for i, arrival := range batch {
			arrival.More = i < len(batch)-1
			select {
			case f.out <- arrival:
			case <-stopped:
				return
			}
		}
		if closed {
			return
		}
		<-f.news
	}
}

func (f *feed) gather() {
	limit := time.After(gatherLimit)
	for {
		f.mu.Lock()
		complete := f.closed || len(f.heard) == f.tests
		f.mu.Unlock()
		if complete {
			return
		}
		select {
		case <-f.news:
		case <-time.After(gatherQuiet):
			return
		case <-limit:
			return
		}
	}
}
