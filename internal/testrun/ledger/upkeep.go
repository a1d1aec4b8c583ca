package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// fallPause is how often a holder whose use is unknown reads its cards, for account.noteFall.
const fallPause = 20 * time.Millisecond

// upkeep looks after a lease while it holds cards. It sends the heartbeat, writes the published use,
// and restores files that were deleted. A failure must not fail the running test, so it only tries
// again at the next heartbeat.
type upkeep struct {
	*Lease
	reportedMiB int64 // the overrun that the neighbours know of
}

func (l *Lease) startUpkeep() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	l.endUpkeep = func() {
		cancel()
		running.Wait()
	}
	l.ledger.leases.Store(l.id, l)
	l.ledger.lastUsed.Clear() // The accounts may have had other readings since.
	running.Go(func() { (&upkeep{Lease: l}).run(ctx) })
}

func (l *Lease) stopUpkeep() {
	if l.endUpkeep != nil {
		l.endUpkeep()
		l.endUpkeep = nil
	}
}

func (u *upkeep) run(ctx context.Context) {
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for saved := true; ; {
		var poll <-chan time.Time
		if u.unattributed() {
			poll = time.After(fallPause)
		}
		select {
		case <-beats.C:
			if !u.files.beat(u.ledger.Path(), u.id) || !saved || u.entry.Idle {
				saved = u.refresh(ctx)
			}
		case <-u.inbox.woken:
			saved = u.refresh(ctx)
		case <-poll:
			u.watchForFalls(ctx)
		case <-ctx.Done():
			if u.overrun().OverranMiB > u.reportedMiB {
				u.briefly(u.reportOverrun)
			}
			return
		}
	}
}

// refresh reports whether it has saved the entry.
func (u *upkeep) refresh(ctx context.Context) bool {
	v, err := beginVisit(ctx, u.ledger.Path())
	if err != nil {
		return false
	}
	defer v.end()
	u.copyPublished(u.entry)
	created, err := u.files.save(v.folder, u.entry, &u.inbox)
	if err != nil {
		return false
	}
	u.reportOverrun(v)
	if (created || u.entry.Idle) && v.scan() == nil {
		if created {
			u.introduce(v) // Others may have come while the entry was missing.
		}
		if u.entry.Idle && newPlan(v.entries, u.entry.Parent, v.accounts, v.now).wanted[u.id] {
			u.markWanted()
		}
	}
	return v.saveAccounts() == nil // The write shows others that the lock's holder is running.
}

func (u *upkeep) overrun() Neighbour {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.self
}

func (u *upkeep) reportOverrun(v *visit) {
	if self := u.overrun(); self.OverranMiB > u.reportedMiB {
		u.reportedMiB = self.OverranMiB
		for _, neighbour := range u.inbox.known() {
			v.send(neighbour.ID, self.line())
		}
	}
}

// unattributed reports whether the lease shares real cards without knowing its own use.
func (u *upkeep) unattributed() bool {
	e := u.entry
	return !e.BudgetsOnly && u.parent == nil && !e.exclusive() &&
		slices.ContainsFunc(e.Held, func(h Holding) bool { return h.UsedMiB == nil })
}

// watchForFalls passes every change in the cards' memory on to their accounts. Of the leases of
// one process, only the first to see a change does so.
func (u *upkeep) watchForFalls(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, heartbeat) // A slow driver must not stop the heartbeat.
	defer cancel()
	readings, err := u.ledger.read(ctx, u.entry.heldCards())
	if err != nil {
		return
	}
	maps.DeleteFunc(readings, func(uuid string, r reading) bool {
		last, _ := u.ledger.lastUsed.Swap(uuid, r.usedMiB)
		return last == r.usedMiB
	})
	if len(readings) == 0 {
		return
	}
	v, err := beginVisit(ctx, u.ledger.Path())
	if err != nil {
		return
	}
	defer v.end()
	for uuid, r := range readings {
		if v.accounts[uuid] != nil {
			v.accounts[uuid].noteFall(r)
		}
	}
	_ = v.saveAccounts()
}
