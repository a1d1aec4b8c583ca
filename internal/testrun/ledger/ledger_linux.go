package ledger

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// Where the ledger is, and which lease a test runs under.
const (
	FolderVariable = "GPUCI_STATE_DIR"
	DefaultFolder  = "/dev/shm/gpuci"
	LeaseVariable  = "GPUCI_LEASE"
)

// UsedFunc returns the memory in use on a card, by anybody.
type UsedFunc func(uuid string) (mib int64, err error)

// Ledger is one process's way to the ledger. It is safe for concurrent use.
type Ledger struct {
	// Folder is created on first use. Empty means DefaultFolder.
	Folder string
	// Parent is the ID of the lease that this process runs under, if any. Requests then divide that
	// lease among themselves instead of waiting for it.
	Parent string
	// Used lets requests be admitted on real memory as well as on budgets. It may be nil.
	Used UsedFunc
}

// Wait says how to wait. The zero value waits silently and without limit.
type Wait struct {
	Limit time.Duration
	// Notice is told whom a long wait is for, at growing intervals.
	Notice func(waited time.Duration, obstacles string)
	// Choose picks count cards when more have room. They come best first, which is the default.
	Choose func(uuids []string, count int) []string
}

// Path returns the folder's absolute path.
func (l *Ledger) Path() string {
	path := filepath.Clean(cmp.Or(l.Folder, DefaultFolder))
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// Acquire waits for the request's turn and returns its cards, all at once. Its error matches
// ErrNeverFits, ErrWaitTooLong or the context's cause, or is a fault of the folder or of Used.
func (l *Ledger) Acquire(ctx context.Context, request Request, wait Wait) (*Lease, error) {
	id := fmt.Sprintf("%0*x", idLength, rand.Uint64())
	lease := &Lease{
		ledger: l,
		entry:  &Entry{ID: id, PID: os.Getpid(), UID: os.Getuid()},
		files:  files{id: id},
		inbox:  inbox{woken: make(chan struct{}, 1)},
	}
	if err := lease.Exchange(ctx, request, wait); err != nil {
		lease.Release()
		return nil, err
	}
	return lease, nil
}

// Survey is the ledger at one moment.
type Survey struct {
	Entries []*Entry // holders and waiters, in ticket order
	// ForeignMiB is the memory in use outside the ledger on each card that was asked about, by UUID.
	ForeignMiB map[string]int64
}

// Survey reads the ledger, and the memory of some cards.
func (l *Ledger) Survey(ctx context.Context, cards []Card) (*Survey, error) {
	f, err := lockFolder(ctx, l.Path())
	if err != nil {
		return nil, err
	}
	defer f.unlock()
	found, err := f.scan()
	if err != nil {
		return nil, err
	}
	survey := &Survey{Entries: found.entries, ForeignMiB: map[string]int64{}}
	if enclosing(found.entries, l.Parent) != nil {
		return survey, nil
	}
	now := time.Now()
	readings, err := f.read(found, cards, l.Used, now)
	if err != nil {
		return nil, err
	}
	outermost := newPlan(found.entries, "", readings, now).entries
	for _, card := range cards {
		survey.ForeignMiB[card.UUID] = newRoom(card, outermost, readings[card.UUID]).foreignMiB
	}
	return survey, nil
}
