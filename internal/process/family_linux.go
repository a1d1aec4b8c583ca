package process

import (
	"os"
	"os/signal"
	"sync"

	"golang.org/x/sys/unix"
)

// family keeps track of this process's children: the commands that it started, and the orphans
// that it has adopted as a subreaper.
var family parent

type parent struct {
	sync.Mutex
	roots map[int]bool // first processes of running commands, each waited for by its Process
}

// adoptOrphans makes this process a subreaper on its first call. The caller holds the lock.
func (f *parent) adoptOrphans() {
	if f.roots != nil {
		return
	}
	f.roots = map[int]bool{}
	if !tableUsable() || unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		return
	}
	// A test may wait for a daemon of its own to disappear, so orphans are reaped as they end.
	go func() {
		ended := make(chan os.Signal, 1)
		signal.Notify(ended, unix.SIGCHLD)
		for {
			f.orphans()
			<-ended
		}
	}()
}

// orphans reaps the adopted children that have ended, and returns the others.
func (f *parent) orphans() []int {
	f.Lock()
	defer f.Unlock()
	for {
		var alive []int
		reaped := false
		for _, pid := range adopted() {
			if group, err := unix.Getpgid(pid); f.roots[pid] || err != nil || group == unix.Getpgrp() {
				continue
			}
			if got, _ := unix.Wait4(pid, nil, unix.WNOHANG, nil); got == pid {
				reaped = true
			} else {
				alive = append(alive, pid)
			}
		}
		if !reaped { // Otherwise its children may have come to this process meanwhile.
			return alive
		}
	}
}

func (f *parent) forget(root int) {
	f.Lock()
	defer f.Unlock()
	delete(f.roots, root)
}

func (f *parent) waitsFor(root int) bool {
	f.Lock()
	defer f.Unlock()
	return f.roots[root]
}
