package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuci/gpuci/internal/process"
)

// DefaultFolder is in memory, and Bazel's sandbox leaves it writable.
const DefaultFolder = "/dev/shm/gpuci"

// folder is the ledger's folder, open. Other users can write to it, so every file is reached from
// its descriptor, by a name with no slash, and never through a link.
type folder struct {
	path string
	dir  *os.File
	fd   int
}

// openFolder creates the folder if need be.
func openFolder(path string) (*folder, error) {
	fd, err := openDirectory(path)
	if errors.Is(err, unix.ENOENT) {
		if err = createFolder(path); err == nil {
			fd, err = openDirectory(path)
		}
	}
	if err != nil {
		return nil, err
	}
	return &folder{path: path, dir: os.NewFile(uintptr(fd), path), fd: fd}, nil
}

func (f *folder) close() { _ = f.dir.Close() }

func openDirectory(path string) (int, error) {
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
	fd, err := openDirectory(draft)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.Fchmod(fd, 0o777); err != nil {
		return err
	}
	if err := renameNew(unix.AT_FDCWD, draft, path); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// renameNew fails if the new name exists. Where the kernel cannot promise that, it looks first.
func renameNew(dir int, from, to string) error {
	err := unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOSYS) {
		return err
	}
	if unix.Fstatat(dir, to, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
		return unix.EEXIST
	}
	return unix.Renameat(dir, from, dir, to)
}

func (f *folder) rename(from, to string, replace bool) error {
	if replace {
		return unix.Renameat(f.fd, from, f.fd, to)
	}
	return renameNew(f.fd, from, to)
}

// names lists the folder. It may be called once.
func (f *folder) names() ([]string, error) {
	names, err := f.dir.Readdirnames(0)
	if errors.Is(err, unix.ENOENT) { // The folder has been deleted.
		return nil, nil
	}
	return names, err
}

// open opens a file of one kind, such as S_IFREG, that has no other name.
func (f *folder) open(name string, flags int, kind uint32) (int, *unix.Stat_t, error) {
	fd, err := unix.Openat(f.fd, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0o600)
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

// fileOf keeps a regular file away from the runtime's poller.
func fileOf(fd int, name string) *os.File {
	_ = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), name)
}

// create makes a new file with exactly these permissions, whatever the umask.
func (f *folder) create(name string, permissions uint32) (*os.File, error) {
	fd, _, err := f.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, unix.S_IFREG)
	if err != nil {
		return nil, err
	}
	if err := unix.Fchmod(fd, permissions); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return fileOf(fd, name), nil
}

// createLocked makes an entry's file. It returns it twice: to write, and read-only with the lock
// that shows that the owner lives.
func (f *folder) createLocked(name string) (file, lock *os.File, err error) {
	if file, err = f.create(name, 0o644); err != nil {
		return nil, nil, err
	}
	fd, _, err := f.open(name, unix.O_RDONLY, unix.S_IFREG)
	if err == nil {
		if lock = fileOf(fd, name); !f.holds(name, file) || !tryLockFile(lock) {
			err = errNotOurs
		}
	}
	if err != nil {
		closeAll(file, lock)
		return nil, nil, err
	}
	return file, lock, nil
}

// openShared opens a file to read and write. It fails with errNotOurs unless anybody may write that
// file, so another user gains nothing by putting a file of their choice there.
func (f *folder) openShared(name string) (*os.File, error) {
	fd, stat, err := f.open(name, unix.O_RDWR, unix.S_IFREG)
	switch {
	case errors.Is(err, unix.ELOOP), errors.Is(err, unix.EISDIR), errors.Is(err, unix.EACCES), errors.Is(err, unix.ENXIO):
		return nil, errNotOurs
	case err != nil:
		return nil, err
	case stat.Mode&0o666 != 0o666:
		_ = unix.Close(fd)
		return nil, errNotOurs
	}
	return fileOf(fd, name), nil
}

// readIfLocked reads an entry's file if its owner lives. It fails only when this process lacks the
// means to look, since an entry passed over would be a card given twice.
func (f *folder) readIfLocked(name string, limit int64) (data []byte, written time.Time, alive bool, err error) {
	fd, stat, err := f.open(name, unix.O_RDONLY, unix.S_IFREG)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		return nil, written, false, err
	}
	if err != nil {
		return nil, written, false, nil
	}
	defer func() { _ = unix.Close(fd) }()
	if unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) == nil {
		return nil, written, false, nil
	}
	data = make([]byte, min(stat.Size, limit))
	count, _ := unix.Pread(fd, data, 0)
	return data[:max(0, count)], time.Unix(stat.Mtim.Unix()), true, nil
}

// remove does what it can: garbage that stays is ignored.
func (f *folder) remove(name string) {
	if errors.Is(unix.Unlinkat(f.fd, name, 0), unix.EISDIR) {
		_ = unix.Unlinkat(f.fd, name, unix.AT_REMOVEDIR)
	}
}

// holds reports whether a name still leads to an open file, which may be nil.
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

// tryLockShared keeps out the first release, which locks the folder itself.
func (f *folder) tryLockShared() bool { return unix.Flock(f.fd, unix.LOCK_SH|unix.LOCK_NB) == nil }

func (f *folder) unlockShared() { _ = unix.Flock(f.fd, unix.LOCK_UN) }

func tryLockFile(file *os.File) bool {
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
}

func lockFile(file *os.File) error {
	for {
		if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func unlockFile(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }

// inheritedEntries returns the paths of the entry files that this process or an ancestor has
// inherited, nearest first.
func inheritedEntries() []string { return process.InheritedFiles(entrySuffix) }
