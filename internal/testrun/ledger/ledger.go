// Package ledger records, for a whole host, who holds which GPU memory and who waits for it.
//
// There is no daemon. The ledger is a folder with one file for each request, which its owner keeps
// locked. The kernel drops that lock when the owner dies, in whatever namespace, so a file that can
// be locked is garbage. To make a decision a process reads the cards' memory, takes the ledger's lock
// (lock.go), brings the memory accounts up to date (account.go), works out whose turn it is
// (queue.go), and changes its own file. A named pipe beside each file wakes its owner.
//
// The package keeps these invariants, which its property tests check:
//
//   - No overcommit. The budgets on a card, the memory that ended tests have not freed yet and the
//     memory of other programs fit in the card whenever a request is granted.
//   - No idle card. A waiter starts as soon as it fits and delays no earlier waiter, whichever cards
//     the other jobs can see.
//   - No starvation. Later requests cannot keep an earlier one waiting for ever, and leases that grow
//     cannot deadlock.
//   - No dependence on one process. One that is suspended keeps only the memory that it holds, and
//     one that is killed keeps nothing.
//
// Several releases of gpuci may use one folder, so the formats of its files only ever gain fields.
// The files that end in _linux.go and _windows.go hold all that depends on the operating system.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Where the ledger is, and which lease a test runs under.
const (
	FolderVariable = "GPUCI_STATE_DIR"
	LeaseVariable  = "GPUCI_LEASE"
)

// Errors that callers tell apart.
var (
	ErrNeverFits   = errors.New("the request can never fit")
	ErrWaitTooLong = errors.New("gave up waiting for a GPU")
	ErrWanted      = errors.New("the lease cannot grow, and must be given up")
)

// UsedFunc returns the memory that is in use on a card now, by anybody. It may be slow: it is never
// called while the ledger is locked.
type UsedFunc func(uuid string) (mib int64, err error)

// Ledger is one process's access to the ledger. It is safe for concurrent use.
type Ledger struct {
	// Folder is created on first use. Empty means DefaultFolder.
	Folder string
	// Parent is the ID of the lease that this process runs under, if any. Requests then divide that
	// lease among themselves instead of waiting for it.
	Parent string
	// Used lets requests be admitted on real memory as well as on budgets. It may be nil.
	Used UsedFunc

	leases   sync.Map // each *Lease that has been granted and not released, by ID
	pollers  sync.Map // its keys are the *inbox of each waiter that sleeps between two polls
	lastUsed sync.Map // the last reading of each card by watchForFalls, in MiB, by UUID
}

// Path returns the folder's absolute path.
func (l *Ledger) Path() string {
	path := filepath.Clean(cmp.Or(l.Folder, DefaultFolder))
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func folderError(path string, err error) error {
	return fmt.Errorf("cannot use the ledger folder %s: %w (%s can name another)", path, err, FolderVariable)
}

// Acquire waits for the request's turn and returns its cards, all at once. Its error matches
// ErrNeverFits, ErrWaitTooLong or the context's cause, or is a fault of the folder or of Used.
func (l *Ledger) Acquire(ctx context.Context, request Request, wait Wait) (*Lease, error) {
	lease := newLease(l)
	if err := lease.Exchange(ctx, request, wait); err != nil {
		lease.Release()
		return nil, err
	}
	return lease, nil
}

// SharedFile opens a file in the ledger's folder that every user can read and write, and creates it
// if need be. The name must not be one of the ledger's own.
func (l *Ledger) SharedFile(name string) (*os.File, error) {
	f, err := openFolder(l.Path())
	if err != nil {
		return nil, folderError(l.Path(), err)
	}
	defer f.close()
	file, err := f.sharedFile(name)
	if err != nil {
		return nil, folderError(f.path, err)
	}
	return file, nil
}

// Survey is the ledger at one moment.
type Survey struct {
	Entries []*Entry // holders and waiters, in queue order
	// Memory describes each card that was asked about, by UUID. It is empty inside a test's lease,
	// where that test's own memory cannot be told from other programs'.
	Memory map[string]Memory
	// ForeignMiB is each card's memory that is in use and belongs to no lease: draining or outside.
	ForeignMiB map[string]int64
}

// Survey reads the ledger, and the memory of some cards.
func (l *Ledger) Survey(ctx context.Context, cards []Candidate) (*Survey, error) {
	survey, settled, err := l.survey(ctx, cards)
	if err == nil && !settled {
		survey, _, err = l.survey(ctx, cards)
	}
	return survey, err
}

// survey reports whether its readings were taken after every lease that it found ended.
func (l *Ledger) survey(ctx context.Context, cards []Candidate) (survey *Survey, settled bool, err error) {
	readings, err := l.read(ctx, cards)
	if err != nil {
		return nil, false, err
	}
	v, err := beginVisit(ctx, l.Path())
	if err != nil {
		return nil, false, err
	}
	defer v.end()
	if err := v.scan(); err != nil {
		return nil, false, err
	}
	if err := v.updateAccounts(readings); err != nil {
		return nil, false, err
	}
	survey = &Survey{Entries: v.entries, Memory: map[string]Memory{}, ForeignMiB: map[string]int64{}}
	if enclosing(v.entries, l.Parent) != nil {
		return survey, true, nil
	}
	p := newPlan(v.entries, "", v.accounts, v.now)
	for _, card := range cards {
		memory := p.room(card).Memory
		survey.Memory[card.UUID], survey.ForeignMiB[card.UUID] = memory, memory.DrainingMiB+memory.OutsideMiB
	}
	return survey, !v.accounts.outdated(readings), nil
}

// cardError is the failure to read a card.
type cardError struct {
	error
	uuid string
}

func (e *cardError) Unwrap() error { return e.error }

// read takes a reading of each card that reports its memory. A card may fail once. The end of the
// context does not wait for a driver that hangs.
func (l *Ledger) read(ctx context.Context, cards []Candidate) (map[string]reading, error) {
	if l.Used == nil {
		return nil, nil
	}
	readings, done := map[string]reading{}, make(chan error, 1)
	go func() {
		for _, card := range cards {
			if card.CapacityMiB == 0 {
				continue
			}
			at := time.Now()
			mib, err := l.Used(card.UUID)
			if err != nil {
				mib, err = l.Used(card.UUID)
			}
			if err != nil {
				done <- &cardError{err, card.UUID}
				return
			}
			readings[card.UUID] = reading{usedMiB: mib, at: at}
		}
		done <- nil
	}()
	select {
	case err := <-done:
		return readings, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
