package lease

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

// Path returns the folder's path.
func (l *Ledger) Path() string { return filepath.Clean(cmp.Or(l.Folder, DefaultFolder)) }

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

// Entries returns the holders and waiters in ticket order.
func (l *Ledger) Entries(ctx context.Context) ([]*Entry, error) {
	f, err := lockFolder(ctx, l.Path())
	if err != nil {
		return nil, err
	}
	defer f.unlock()
	found, err := f.scan()
	if err != nil {
		return nil, err
	}
	return found.entries, nil
}
