package ledger

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"
)

// upkeepPause is how soon a holder notices that the whole folder has been deleted.
const upkeepPause = time.Second

// Lease is a hold on cards. Publish, Neighbours and Alone may be called from any goroutine; the
// rest belongs to the one that acquired it.
type Lease struct {
	ledger   *Ledger
	parent   *Entry
	wantsAll bool
	inbox    inbox

	// While cards are held, the entry and the files belong to the upkeep.
	entry *Entry
	files files

	held      Entry // the entry as it was granted
	lock      *os.File
	endUpkeep func()

	mu        sync.Mutex
	usedMiB   map[string]int64
	peakMiB   int64
	firstMeet int // how many neighbours belong to earlier holds
}

// ID returns the value of LeaseVariable for the test.
func (l *Lease) ID() string { return l.held.ID }

// Cards returns the UUIDs of the cards, in the request's order.
func (l *Lease) Cards() []string {
	var uuids []string
	for _, holding := range l.held.Held {
		uuids = append(uuids, holding.UUID)
	}
	return uuids
}

// File returns the file whose lock keeps the lease alive. A test that inherits it keeps its budget
// even if this process is killed.
func (l *Lease) File() *os.File { return l.lock }

// Neighbours returns every test that has shared a card with the lease, over all its holds.
func (l *Lease) Neighbours() []Neighbour { return l.inbox.known() }

// Alone reports whether no other test has been on the cards since they were granted.
func (l *Lease) Alone() bool {
	return (l.parent == nil || l.parent.exclusive() && l.parent.Parent == "") && len(l.inbox.known()) == l.firstMeet
}

// Publish tells the ledger what the test uses on a card, so that it is not mistaken for a
// stranger's memory, and tells the neighbours if that is above the budget. It does not block.
func (l *Lease) Publish(uuid string, mib int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last, known := l.usedMiB[uuid]; !known || last != mib {
		l.usedMiB[uuid], l.peakMiB = mib, max(l.peakMiB, mib)
		l.inbox.rouse()
	}
}

// greet introduces the lease and the other holders of its cards to each other.
func (l *Lease) greet(f *folder, entries []*Entry) {
	for _, other := range entries {
		shares := slices.ContainsFunc(l.entry.Held, func(h Holding) bool { return other.Holding(h.UUID) != nil })
		if shares && other.ID != l.entry.ID && other.Parent == l.entry.Parent {
			l.inbox.meet(neighbourOf(other))
			f.send(other.ID, neighbourOf(l.entry).line())
		}
	}
}

// startUpkeep keeps the entry current and whole until stopUpkeep.
func (l *Lease) startUpkeep() {
	l.held, l.lock = *l.entry, l.files.lock
	l.held.Held = slices.Clone(l.entry.Held)
	l.usedMiB, l.peakMiB, l.firstMeet = map[string]int64{}, 0, 0
	if l.entry.exclusive() {
		l.firstMeet = len(l.inbox.known())
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	l.endUpkeep = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		ticker := time.NewTicker(upkeepPause)
		defer ticker.Stop()
		var confessed int64
		for {
			select {
			case <-ticker.C:
			case <-l.inbox.woken:
			case <-ctx.Done():
				if l.overran() > confessed {
					l.briefly(func(f *folder) { l.confess(f, confessed) })
				}
				return
			}
			// A failure here must not fail a running test, and the next round tries again.
			if f, err := lockFolder(ctx, l.ledger.Path()); err == nil {
				l.refresh(f)
				confessed = l.confess(f, confessed)
				f.unlock()
			}
		}
	})
}

func (l *Lease) stopUpkeep() {
	if l.endUpkeep != nil {
		l.endUpkeep()
		l.endUpkeep = nil
	}
}

func (l *Lease) refresh(f *folder) {
	l.mu.Lock()
	for uuid, mib := range l.usedMiB {
		if holding := l.entry.Holding(uuid); holding != nil {
			holding.UsedMiB = &mib
		}
	}
	l.mu.Unlock()
	if created, err := l.files.save(f, l.entry, &l.inbox); created && err == nil {
		if found, err := f.scan(); err == nil {
			l.greet(f, found.entries) // They came while the entry was missing.
		}
	}
}

// overran returns the test's peak if that is above its budget, or else 0.
func (l *Lease) overran() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held.exclusive() || l.peakMiB <= l.held.BudgetMiB {
		return 0
	}
	return l.peakMiB
}

// confess tells the neighbours of a peak above the one that they know, and returns what they know now.
func (l *Lease) confess(f *folder, confessed int64) int64 {
	self := neighbourOf(l.entry)
	if self.OverranMiB = l.overran(); self.OverranMiB > confessed {
		for _, neighbour := range l.inbox.known() {
			f.send(neighbour.ID, self.line())
		}
	}
	return self.OverranMiB
}

// briefly does something with the folder that is not worth a long wait for its lock.
func (l *Lease) briefly(do func(*folder)) {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if f, err := lockFolder(ctx, l.ledger.Path()); err == nil {
		defer f.unlock()
		do(f)
	}
}

// Release gives the cards back and wakes those whose turn it is. It cannot fail, and a second call
// does nothing.
func (l *Lease) Release() {
	l.stopUpkeep()
	if l.files.entry == nil {
		return
	}
	defer l.files.withdraw()
	l.briefly(func(f *folder) {
		f.remove(l.entry.ID + entrySuffix)
		f.remove(l.entry.ID + pipeSuffix)
		if found, err := f.scan(); err == nil {
			for id := range newPlan(found.entries, l.entry.Parent, nil, time.Now()).offers {
				f.send(id, wakeUp)
			}
		}
	})
}
