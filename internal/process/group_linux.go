package process

import (
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// group is a command's processes: its process group, and the descendants that have left it.
type group struct {
	pid      int    // of the first process, and of the process group
	mark     string // the treeVariable setting
	standIn  bool
	earlier  []int // children that a stand-in had before it started the command
	switches killSwitches
	seen     atomic.Pointer[[]info] // the members, as they were last found
}

// members returns the living processes. The process groups that they have made are killed with this
// process from then on.
func (g *group) members() []info {
	var tops []int
	if family.waitsFor(g.pid) {
		tops = append(tops, g.pid)
	}
	for _, orphan := range family.orphans() {
		if g.ownsOrphan(orphan) {
			tops = append(tops, orphan)
		}
	}
	members, groups := descendants(tops), []int{g.pid}
	for _, member := range members {
		// A member may also have joined a group that is not the command's to kill.
		made := member.group == member.pid || g.switches.has(member.group)
		if made && !slices.Contains(groups, member.group) {
			groups = append(groups, member.group)
		}
	}
	g.switches.keep(groups)
	g.seen.Store(new(slices.Clone(members)))
	return members
}

func (g *group) ownsOrphan(pid int) bool {
	if g.standIn {
		return !slices.Contains(g.earlier, pid)
	}
	if id, err := unix.Getpgid(pid); err == nil && id == g.pid {
		return true
	}
	if env := environment(pid); len(env) > 0 {
		return slices.Contains(env, g.mark)
	}
	// A process has no environment while it exits, although it may still hold a card's memory.
	seen := g.seen.Load()
	return seen != nil && slices.ContainsFunc(*seen, func(member info) bool { return member.pid == pid })
}

// owner returns the member that has this process or thread ID, or 0.
func (g *group) owner(id int) int {
	switch group, err := unix.Getpgid(id); {
	case err != nil:
		return 0
	case group == g.pid:
		return processOf(id)
	case family.waitsFor(group):
		return 0 // A neighbour of the same runner, known without reading /proc.
	}
	if hasAncestor(id, func(i info) bool {
		return i.pid == g.pid || i.parent == os.Getpid() && !family.waitsFor(i.pid) && g.ownsOrphan(i.pid)
	}) {
		return processOf(id)
	}
	return 0
}

func (g *group) signal(sig os.Signal) {
	if number, ok := sig.(syscall.Signal); ok {
		_ = unix.Kill(-g.pid, number)
	}
}

// terminate asks every member to end, also one that is suspended.
func (g *group) terminate() {
	g.signalAll(unix.SIGTERM)
	g.signalAll(unix.SIGCONT)
}

func (g *group) kill() { g.signalAll(unix.SIGKILL) }

func (g *group) signalAll(sig syscall.Signal) {
	for _, member := range g.members() {
		if member.group != g.pid {
			_ = unix.Kill(member.pid, sig)
		}
	}
	g.signal(sig)
}

// empty also asks the process group, because a walk can miss a process whose parent ends during it.
func (g *group) empty() bool { return len(g.members()) == 0 && unix.Kill(-g.pid, 0) != nil }

// close frees what an empty group holds.
func (g *group) close() { g.switches.close() }
