package ledger

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// DefaultFolder is the same for every user. It does not depend on the environment, which Bazel strips.
// It outlasts a restart, but the locks that keep its entries alive do not.
var DefaultFolder = func() string {
	system, _ := windows.GetSystemWindowsDirectory()
	return filepath.VolumeName(system) + `\ProgramData\gpuci`
}()

// folderAccess lets every signed-in user change and delete every file in the folder. What the folder
// would inherit from ProgramData lets users change only their own.
const folderAccess = "D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;0x1301bf;;;AU)"

const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

// folder is the ledger's folder, open so that nobody can put another in its place. Other users can
// write to it, so no file is reached through a link.
type folder struct {
	path string
	dir  *os.File
}

// openFolder creates the folder if need be.
func openFolder(path string) (*folder, error) {
	open := func() (*os.File, *windows.ByHandleFileInformation, error) {
		return openPath(path, windows.GENERIC_READ, shareAll&^windows.FILE_SHARE_DELETE, windows.OPEN_EXISTING)
	}
	dir, info, err := open()
	if errors.Is(err, fs.ErrNotExist) {
		if err = createFolder(path); err == nil {
			dir, info, err = open()
		}
	}
	switch {
	case err != nil:
		return nil, err
	case info.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0:
		err = errors.New("it is a link or a junction")
	case info.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY == 0:
		err = errors.New("it is not a folder")
	default:
		return &folder{path: path, dir: dir}, nil
	}
	_ = dir.Close()
	return nil, err
}

func (f *folder) close() { _ = f.dir.Close() }

func createFolder(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	access, err := securityAttributes(folderAccess)
	if err != nil {
		return err
	}
	if err := windows.CreateDirectory(widePath(path), access); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func securityAttributes(sddl string) (*windows.SecurityAttributes, error) {
	descriptor, err := windows.SecurityDescriptorFromString(sddl)
	return &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: descriptor}, err
}

// widePath returns nil, which every call refuses, for a path that holds a NUL.
func widePath(path string) *uint16 {
	wide, _ := windows.UTF16PtrFromString(path)
	return wide
}

// openPath opens a file, a folder or a link itself.
func openPath(path string, access, share, disposition uint32) (*os.File, *windows.ByHandleFileInformation, error) {
	const flags = windows.FILE_FLAG_OPEN_REPARSE_POINT | windows.FILE_FLAG_BACKUP_SEMANTICS
	handle, err := windows.CreateFile(widePath(path), access|windows.FILE_READ_ATTRIBUTES, share, nil, disposition, flags, 0)
	if err != nil {
		return nil, nil, err
	}
	info := new(windows.ByHandleFileInformation)
	if err := windows.GetFileInformationByHandle(handle, info); err != nil {
		_ = windows.CloseHandle(handle)
		return nil, nil, err
	}
	return os.NewFile(uintptr(handle), path), info, nil
}

// open opens a regular file that has no other name.
func (f *folder) open(name string, access, share, disposition uint32) (*os.File, error) {
	file, info, err := openPath(filepath.Join(f.path, name), access, share, disposition)
	if err != nil {
		return nil, err
	}
	if info.FileAttributes&(windows.FILE_ATTRIBUTE_REPARSE_POINT|windows.FILE_ATTRIBUTE_DIRECTORY) != 0 || info.NumberOfLinks > 1 {
		_ = file.Close()
		return nil, errNotOurs
	}
	return file, nil
}

// rename replaces a file by first moving it away, since an open file cannot be renamed over. If
// another process makes a new one in between, the old one has been replaced all the same.
func (f *folder) rename(from, to string, replace bool) error {
	if replace {
		if err := f.discard(to); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err := f.move(from, to)
	if replace && errors.Is(err, fs.ErrExist) {
		f.remove(from)
		return nil
	}
	return err
}

func (f *folder) move(from, to string) error {
	return windows.MoveFileEx(widePath(filepath.Join(f.path, from)), widePath(filepath.Join(f.path, to)), 0)
}

// discard frees a name at once. A file that is only deleted may keep its name until it is closed.
func (f *folder) discard(name string) error {
	if !strings.HasSuffix(name, draftSuffix) {
		draft := newID() + draftSuffix
		if err := f.move(name, draft); err != nil {
			return err
		}
		name = draft
	}
	_ = os.Remove(filepath.Join(f.path, name)) // A later scan tries again.
	return nil
}

// remove does what it can: garbage that stays is ignored.
func (f *folder) remove(name string) { _ = f.discard(name) }

// names lists the folder. It may be called once.
func (f *folder) names() ([]string, error) { return f.dir.Readdirnames(0) }

// create makes a new file, whose permissions are those that the folder hands down.
func (f *folder) create(name string, _ uint32) (*os.File, error) {
	return f.open(name, windows.GENERIC_WRITE, shareAll, windows.CREATE_NEW)
}

// createLocked makes an entry's file. It returns it twice: to write, and read-only with the lock
// that shows that the owner lives.
func (f *folder) createLocked(name string) (file, lock *os.File, err error) {
	if file, err = f.create(name, 0); err != nil {
		return nil, nil, err
	}
	lock, err = f.open(name, windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING)
	if err == nil && (!f.holds(name, file) || !tryLockFile(lock)) {
		err = errNotOurs
	}
	if err != nil {
		closeAll(file, lock)
		return nil, nil, err
	}
	return file, lock, nil
}

// openShared opens a file to read and write.
func (f *folder) openShared(name string) (*os.File, error) {
	return f.open(name, windows.GENERIC_READ|windows.GENERIC_WRITE, shareAll, windows.OPEN_EXISTING)
}

// readIfLocked reads an entry's file if its owner lives. It fails when this process lacks the means
// to look, since an entry passed over would be a card given twice.
func (f *folder) readIfLocked(name string, limit int64) (data []byte, written time.Time, alive bool, err error) {
	file, err := f.open(name, windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotOurs) {
		return nil, written, false, nil
	}
	if err != nil {
		return nil, written, false, err
	}
	defer func() { _ = file.Close() }()
	if lockByte(file, 0) == nil {
		unlockFile(file)
		return nil, written, false, nil
	}
	data, _ = io.ReadAll(io.LimitReader(file, limit))
	return data, modified(file), true, nil
}

// holds reports whether a name still leads to an open file, which may be nil.
func (f *folder) holds(name string, file *os.File) bool {
	named, err := f.open(name, 0, shareAll, windows.OPEN_EXISTING)
	if err != nil {
		return false
	}
	defer func() { _ = named.Close() }()
	a, errA := named.Stat()
	b, errB := file.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// The first release, which these two keep out, never ran on Windows.

func (*folder) tryLockShared() bool { return true }

func (*folder) unlockShared() {}

// inheritedEntries returns nothing, because a child cannot inherit a lock.
func inheritedEntries() []string { return nil }
