package process

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// inheritFloor keeps Command.Inherit clear of the descriptors that shell scripts choose.
const inheritFloor = 40

// passedOn is a child's descriptors from 3 to just below the place of Command.Inherit. Those that
// this process inherited stay open, and the rest are closed. It is read at the start, before a
// driver can open files of its own.
var passedOn = func() (table []uintptr) {
	const closed = ^uintptr(0)
	for fd := uintptr(3); ; fd++ {
		switch flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0); {
		case err == nil && flags&unix.FD_CLOEXEC == 0:
			table = append(table, fd)
		case fd < inheritFloor:
			table = append(table, closed)
		default:
			return table
		}
	}
}()

// withInherited adds a file, which may be nil, to a child's three standard descriptors.
func withInherited(standard []uintptr, file *os.File) []uintptr {
	if file == nil {
		return standard
	}
	return slices.Concat(standard, passedOn, []uintptr{file.Fd()})
}

// InheritedFiles returns the paths of the files with a suffix that were passed as Command.Inherit to
// this process or to an ancestor, nearest first.
func InheritedFiles(suffix string) []string {
	const deepestNesting = 8
	var paths []string
	for i, ok := lookUp(os.Getpid()); ok; i, ok = lookUp(i.parent) {
		var own []string
		for fd := inheritFloor; fd < inheritFloor+deepestNesting; fd++ {
			path, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", i.pid, fd))
			if err != nil {
				break
			}
			if strings.HasSuffix(path, suffix) && survivesExec(i.pid, fd) {
				own = append(own, path)
			}
		}
		slices.Reverse(own) // A later descriptor is an inner command's.
		paths = append(paths, own...)
	}
	return paths
}
