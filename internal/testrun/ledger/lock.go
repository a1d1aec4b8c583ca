package ledger

// The ledger's lock.
//
// Decisions are made one at a time, under an exclusive lock on the file that holds the accounts. A
// process can be suspended while it has that lock, so the lock can be broken: a process that sees no
// write to the file for breakAfter puts a copy in its place, and everybody locks the copy from then on.
//
// That is safe because of a fencing check. After a process has written a grant to its entry, it checks
// that the file that it locked is still the one in the folder. If so, whoever breaks the lock later
// will see the grant. If not, it takes the grant back and decides again. What it writes to the
// replaced file, nobody reads.
//
// The first release locks the folder itself, exclusively, and makes no such check. So this release
// also takes a shared lock on the folder, which keeps the first release out and cannot be broken.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

const (
	accountsName = "accounts"
	draftSuffix  = ".draft"
	// breakAfter is far longer than a running process holds the lock. Breaking it too soon only
	// makes the holder decide again.
	breakAfter = 500 * time.Millisecond
	// lockPatience bounds the wait for a lock that cannot be broken.
	lockPatience = 2 * time.Second
	// maxAccountsBytes is ample for hundreds of cards.
	maxAccountsBytes = 1 << 22
)

var (
	errLocked  = errors.New("another process keeps the ledger folder locked")
	errNotOurs = errors.New("not a file of the ledger")
)

// lock returns the accounts file with both locks taken.
func (f *folder) lock(ctx context.Context) (*os.File, error) {
	for {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		file, err := f.sharedFile(accountsName)
		if err != nil {
			return nil, folderError(f.path, err)
		}
		locked, err := f.lockOrBreak(ctx, file)
		if err != nil {
			return nil, err
		}
		if !locked {
			continue
		}
		err = f.excludeFirstRelease(ctx)
		if err == nil && f.holds(accountsName, file) {
			return file, nil
		}
		f.unlock(file)
		if err != nil {
			return nil, err
		}
	}
}

// unlock does not rely on closing: a child that is being started shares the descriptors for a moment.
func (f *folder) unlock(file *os.File) {
	f.unlockShared()
	unlockFile(file)
	_ = file.Close()
}

// lockOrBreak waits for the file's lock. It gives up, and closes the file, if the file has been
// replaced, which it does itself if the holder makes no progress.
func (f *folder) lockOrBreak(ctx context.Context, file *os.File) (locked bool, err error) {
	if tryLockFile(file) {
		return true, nil
	}
	done := make(chan error, 1)
	go func() { done <- lockFile(file) }()
	ticker := time.NewTicker(breakAfter)
	defer ticker.Stop()
	for written := modified(file); err == nil && f.holds(accountsName, file); {
		select {
		case err := <-done:
			if err != nil {
				_ = file.Close()
				return false, folderError(f.path, err)
			}
			return true, nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-ticker.C:
			before := written
			if written = modified(file); written.Equal(before) && f.holds(accountsName, file) {
				if f.install(accountsName, readAccounts(file), true) != nil {
					err = f.lockedError()
				}
			}
		}
	}
	go func() {
		<-done
		unlockFile(file)
		_ = file.Close()
	}()
	return false, err
}

func (f *folder) excludeFirstRelease(ctx context.Context) error {
	start := time.Now()
	for !f.tryLockShared() {
		if time.Since(start) > lockPatience {
			return f.lockedError()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100*time.Microsecond + time.Since(start)/50):
		}
	}
	return nil
}

func (f *folder) lockedError() error {
	return fmt.Errorf("%w (%s): look for a suspended job of an earlier release or of another user", errLocked, f.path)
}

func modified(file *os.File) time.Time {
	info, err := file.Stat()
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func readAccounts(file *os.File) []byte {
	data, _ := io.ReadAll(io.NewSectionReader(file, 0, maxAccountsBytes))
	return data
}

// sharedFile opens a file that every user can write. It replaces anything else of that name.
func (f *folder) sharedFile(name string) (*os.File, error) {
	file, err := f.openShared(name)
	for range 20 { // Others may be replacing it at the same time.
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errNotOurs) {
			break
		}
		if errors.Is(err, errNotOurs) {
			f.remove(name)
		}
		if err := f.install(name, nil, false); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		file, err = f.openShared(name)
	}
	return file, err
}

// install makes a shared file appear with its content and its permissions all at once.
func (f *folder) install(name string, content []byte, replace bool) error {
	draft := newID() + draftSuffix
	file, err := f.create(draft, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = f.rename(draft, name, replace)
	}
	if err != nil {
		f.remove(draft)
	}
	return err
}
