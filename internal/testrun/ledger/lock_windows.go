package ledger

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// lockedByte is far past the end of any file, because Windows lets nobody else read what is locked.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1 << 30} }

// lockByte takes the lock without waiting. It is shared unless the flags say otherwise.
func lockByte(file *os.File, flags uint32) error {
	return windows.LockFileEx(windows.Handle(file.Fd()), flags|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, lockedByte())
}

func tryLockFile(file *os.File) bool { return lockByte(file, windows.LOCKFILE_EXCLUSIVE_LOCK) == nil }

// lockFile polls. Waiting in the kernel would hold up every other use of the same open file, and so
// the check of whether the lock's holder is suspended.
func lockFile(file *os.File) error {
	for start := time.Now(); ; time.Sleep(min(time.Millisecond+time.Since(start)/50, breakAfter)) {
		if err := lockByte(file, windows.LOCKFILE_EXCLUSIVE_LOCK); !errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
			return err
		}
	}
}

func unlockFile(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedByte())
}
