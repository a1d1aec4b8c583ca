package ledger

// Publishing what the holders use.
//
// A published figure is exact only until the card's memory next falls, which among many short tests is
// a few milliseconds away. A drain is seen to have ended only if the card is read within that time. So
// the waiters of the holder's own process read the card at once, and take the figures from memory.
// Other processes find them in the entries, once each lease's upkeep has written them there.

import "time"

// use is what a lease has published for one card.
type use struct {
	mib    int64
	roseAt time.Time
}

// Publish tells the ledger what the test uses on a card, so that this memory is not counted a second
// time as another program's, and tells the neighbours if it is above the budget. A figure that is too
// low only makes others wait; one that is too high can hide other memory. Publish does not block.
func (l *Lease) Publish(uuid string, mib int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.granted.entry.Holding(uuid)
	last, known := l.used[uuid]
	if h == nil || !plausible(mib) || known && last.mib == mib {
		return
	}
	if mib > last.mib {
		last.roseAt = time.Now()
		l.ledger.wakeOwnPollers()
	}
	l.used[uuid] = use{mib, last.roseAt}
	l.self.noteUse(mib, l.granted.entry.BudgetOn(h))
	l.inbox.wake()
}

// copyPublished puts the published figures into the lease's entry, or into a copy of it.
func (l *Lease) copyPublished(to *Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uuid, u := range l.used {
		if h := to.Holding(uuid); h != nil {
			h.UsedMiB, h.UsedAt = &u.mib, u.roseAt
		}
	}
}

// copyOwnPublished brings this process's leases up to date among entries that were read from files.
func (l *Ledger) copyOwnPublished(entries []*Entry) {
	for _, e := range entries {
		if lease, ok := l.leases.Load(e.ID); ok {
			lease.(*Lease).copyPublished(e)
		}
	}
}

func (l *Ledger) wakeOwnPollers() {
	l.pollers.Range(func(in, _ any) bool {
		in.(*inbox).wake()
		return true
	})
}
