package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// folder is the ledger's folder, open and locked. Other users can write to it, so every file is
// reached from its descriptor, by a name with no slash, and never through a link.
type folder struct {
	*os.File
	fd int
}

// lockFolder creates the folder if need be. Closing it unlocks it.
func lockFolder(ctx context.Context, path string) (*folder, error) {
	fd, err := openFolder(path)
	if errors.Is(err, unix.ENOENT) {
		if err = createFolder(path); err == nil {
			fd, err = openFolder(path)
		}
	}
	if err != nil {
		return nil, folderError(path, err)
	}
	f := &folder{File: os.NewFile(uintptr(fd), path), fd: fd}
	if err := f.lock(ctx); err != nil {
		return nil, err
	}
	return f, nil
}

func folderError(path string, err error) error {
	return fmt.Errorf("cannot use the ledger folder %s: %w (%s can name another)", path, err, FolderVariable)
}

func openFolder(path string) (int, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
	fd, err := unix.Open(path, flags|unix.O_NOFOLLOW, 0)
	var link unix.Stat_t
	if err == nil || unix.Lstat(path, &link) != nil || link.Mode&unix.S_IFMT != unix.S_IFLNK {
		return fd, err
	}
	if link.Uid != 0 && int(link.Uid) != os.Geteuid() {
		return -1, fmt.Errorf("it is a symbolic link that belongs to user %d", link.Uid)
	}
	return unix.Open(path, flags, 0)
}

// createFolder makes a folder that every user can write to from its first moment. It is not sticky,
// so that any user can clear away any other's garbage.
func createFolder(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(path), ".gpuci")
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = unix.Rmdir(draft) }()
	fd, err := openFolder(draft)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.Fchmod(fd, 0o777); err != nil {
		return err
	}
	err = unix.Renameat2(unix.AT_FDCWD, draft, unix.AT_FDCWD, path, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) {
		err = os.Rename(draft, path) // It looks before it renames.
	}
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}

// lock closes the folder if it fails.
func (f *folder) lock(ctx context.Context) error {
	if unix.Flock(f.fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
		return nil
	}
	locked := make(chan error, 1)
	go func() {
		err := unix.Flock(f.fd, unix.LOCK_EX)
		for errors.Is(err, unix.EINTR) {
			err = unix.Flock(f.fd, unix.LOCK_EX)
		}
		locked <- err
	}()
	select {
	case err := <-locked:
		if err != nil {
			_ = f.Close()
			return folderError(f.Name(), err)
		}
		return nil
	case <-ctx.Done():
		go func() {
			<-locked
			f.unlock()
		}()
		return fmt.Errorf("%w: another process keeps the ledger folder %s locked", context.Cause(ctx), f.Name())
	}
}

// unlock does not rely on closing: a child that is being started shares the descriptor for a moment.
func (f *folder) unlock() {
	_ = unix.Flock(f.fd, unix.LOCK_UN)
	_ = f.Close()
}

// open opens a file of one kind, such as S_IFREG, that has no other name.
func (f *folder) open(name string, flags int, kind uint32) (int, *unix.Stat_t, error) {
	fd, err := unix.Openat(f.fd, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return -1, nil, err
	}
	stat := new(unix.Stat_t)
	if err = unix.Fstat(fd, stat); err == nil && (stat.Mode&unix.S_IFMT != kind || stat.Nlink > 1) {
		err = errNotOurs
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, nil, err
	}
	return fd, stat, nil
}

var errNotOurs = errors.New("not a file of the ledger")

// remove does what it can: garbage that stays is ignored.
func (f *folder) remove(name string) {
	if errors.Is(unix.Unlinkat(f.fd, name, 0), unix.EISDIR) {
		_ = unix.Unlinkat(f.fd, name, unix.AT_REMOVEDIR)
	}
}

// holds reports whether a name still leads to an open file.
func (f *folder) holds(name string, file *os.File) bool {
	if file == nil {
		return false
	}
	var named, open unix.Stat_t
	raw, err := file.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { err = unix.Fstat(int(fd), &open) }) != nil || err != nil {
		return false
	}
	return unix.Fstatat(f.fd, name, &named, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		named.Dev == open.Dev && named.Ino == open.Ino && named.Nlink == 1
}
