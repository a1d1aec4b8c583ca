package sample

import (
	"slices"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/size"
)

// gauge gathers one session's readings of one card.
type gauge struct {
	session  *Session
	position int
	card     Source
	reader   *reader
	begun    time.Time
	// publishedMiB is guarded by reader.publishing.
	publishedMiB int64

	mu    sync.Mutex
	tally // guarded by mu
}

// begin reads the card as it is before the test.
func (g *gauge) begin() error {
	g.begun = time.Now()
	memory, err := g.card.Memory()
	if gpu.IsFailure(err) {
		return err
	}
	g.tally = newTally(memory.Capacity/size.MiB, size.CeilMiB(memory.Used))
	g.unreadable, g.desktop = err, g.session.meter.Desktop
	return nil
}

func (g *gauge) snapshot() tally {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.tally
	t.trace = slices.Clone(t.trace)
	return t
}

func (g *gauge) update(change func(*tally)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.tally)
}

func (g *gauge) isAlone() bool { return g.session.alone.Load() }

func (g *gauge) isUnreadable() bool { return g.snapshot().unreadable != nil }

func (g *gauge) noteGap() { g.update(func(t *tally) { t.gap = true }) }

func (g *gauge) noteError(err error) {
	g.update(func(t *tally) { t.unreadable = err })
	if gpu.IsFailure(err) {
		g.session.fail(err)
	}
}

// noteMemory takes a reading that was made after a time, unless it may be from before the test.
func (g *gauge) noteMemory(usedMiB int64, after time.Time) {
	g.update(func(t *tally) {
		if !after.Before(g.begun) {
			t.addMemory(usedMiB)
		}
	})
}

func (g *gauge) noteList(l list) {
	tree := g.session.tree.Load()
	if tree == nil {
		return
	}
	// A process can be listed under more than one of its threads.
	byOwner := map[int]int64{}
	for _, e := range l.entries {
		if owner := (*tree).Owner(e.id); owner != 0 {
			byOwner[owner] = max(byOwner[owner], e.mib)
		}
	}
	g.update(func(t *tally) {
		t.addList(l, byOwner)
		if t.listed && !t.blind {
			g.session.meter.proven.Store(true)
		}
	})
}
