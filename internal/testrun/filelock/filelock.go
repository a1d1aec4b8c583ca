// Package filelock lets the jobs that update one file or folder take turns.
//
// A lock ends with its process. On a file system that has no locks every call succeeds, because
// writes are atomic anyway and the worst outcome is one lost update.
package filelock

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// ErrHeld reports that another process kept the lock for the whole wait.
var ErrHeld = errors.New("another process holds its lock")

const pollInterval = 10 * time.Millisecond

// Acquire locks a file or folder that exists, and waits for at most patience.
func Acquire(path string, patience time.Duration) (release func(), err error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" { // There, a folder cannot be locked and a locked file cannot be written.
		lock = flock.New(standIn(path))
	}
	locked, err := lock.TryLock()
	if err == nil && !locked {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if _, err := lock.TryLockContext(ctx, pollInterval); errors.Is(err, context.DeadlineExceeded) {
			return nil, ErrHeld
		}
	}
	return func() { _ = lock.Close() }, nil
}

func standIn(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, ".gpuci.lock")
	}
	return path + ".lock"
}
