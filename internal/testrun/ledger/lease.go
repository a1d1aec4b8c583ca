package ledger

import (
	"context"
	"os"
	"slices"
	"sync"
)

// Lease is a hold on cards. Exchange, Resize and Release belong to one goroutine; the
// other methods may be called from any.
type Lease struct {
	ledger *Ledger
	id     string
	inbox  inbox

	// While cards are held, the entry and the files belong to the upkeep (upkeep.go).
	entry     *Entry
	parent    *Entry // as it was when the lease joined the queue
	files     files
	endUpkeep func()

	mu      sync.Mutex
	granted grant
	used    map[string]use
	self    Neighbour // what the neighbours should know of this lease
	wanted  chan struct{}
}

// grant is the lease as it was last granted or resized.
type grant struct {
	entry Entry
	lock  *os.File
	found map[string]Memory
	// wholeCards says that no lease outside this one's parent can be on its cards.
	wholeCards bool
	// earlierNeighbours is how many of the neighbours belong to earlier holds.
	earlierNeighbours int
}

func newLease(ledger *Ledger) *Lease {
	id := newID()
	return &Lease{
		ledger: ledger, id: id, inbox: inbox{woken: make(chan struct{}, 1)}, wanted: make(chan struct{}),
		entry: &Entry{ID: id, Version: entryVersion, PID: os.Getpid(), UID: os.Getuid(), BudgetsOnly: ledger.Used == nil},
	}
}

// ID returns the value of LeaseVariable for the test.
func (l *Lease) ID() string { return l.id }

func (l *Lease) grant() grant {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.granted
}

// Cards returns the UUIDs of the cards: in the order of the budgets if those differ, and otherwise in
// the order of the request's candidates.
func (l *Lease) Cards() []string {
	var uuids []string
	for _, holding := range l.grant().entry.Held {
		uuids = append(uuids, holding.UUID)
	}
	return uuids
}

// Whole reports whether the lease has its cards whole, rather than budgets on them.
func (l *Lease) Whole() bool { return l.grant().entry.BudgetMiB == 0 }

// Found returns what was on one of the cards just before it was granted.
func (l *Lease) Found(uuid string) Memory { return l.grant().found[uuid] }

// File returns the file whose lock keeps the lease alive. A test that inherits it keeps its budget
// even if this process is killed.
func (l *Lease) File() *os.File { return l.grant().lock }

// Neighbours returns every test that has shared a card with the lease since it was acquired or last
// resized.
func (l *Lease) Neighbours() []Neighbour { return l.inbox.known() }

// Alone reports whether no other test has been on the cards since they were granted or last resized.
func (l *Lease) Alone() bool {
	g := l.grant()
	return g.wholeCards && len(l.inbox.known()) == g.earlierNeighbours
}

// noteGrant makes the entry's present hold the one that the lease's methods describe.
func (l *Lease) noteGrant(found map[string]Memory) {
	g := grant{entry: *l.entry, lock: l.files.lock, found: found}
	g.entry.Held = slices.Clone(l.entry.Held)
	g.wholeCards = l.parent == nil || l.parent.exclusive() && l.parent.Parent == ""
	if l.entry.exclusive() {
		g.earlierNeighbours = len(l.inbox.known())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.granted, l.self, l.wanted = g, Neighbour{ID: l.id, Name: l.entry.Name, BudgetMiB: l.entry.BudgetMiB}, make(chan struct{})
}

// introduce makes the lease and the other holders of its cards known to each other.
func (l *Lease) introduce(v *visit) {
	self := neighbourOf(l.entry)
	for _, other := range v.entries {
		shares := slices.ContainsFunc(l.entry.Held, func(h Holding) bool { return other.Holding(h.UUID) != nil })
		if shares && other.ID != l.id && other.Parent == l.entry.Parent {
			l.inbox.add(neighbourOf(other))
			v.send(other.ID, self.line())
		}
	}
}

// briefly makes a visit that is not worth a long wait for the lock.
func (l *Lease) briefly(do func(*visit)) {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if v, err := beginVisit(ctx, l.ledger.Path()); err == nil {
		defer v.end()
		do(v)
	}
}

// Release gives the cards back and wakes the queue. Memory that the test has not freed yet counts as
// draining, so there is no need to wait for it. Release cannot fail, and a second call does nothing.
func (l *Lease) Release() {
	l.stopUpkeep()
	l.ledger.leases.Delete(l.id)
	if l.files.entry == nil {
		return
	}
	defer l.files.withdraw()
	l.briefly(func(v *visit) {
		v.remove(l.id + pipeSuffix)
		v.remove(l.id + entrySuffix)
		if v.scan() == nil {
			_ = v.updateAccounts(nil)
			v.wakePollers(l.entry.Parent)
		}
	})
}
