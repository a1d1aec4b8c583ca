package process

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// members returns the command's living processes.
func (p *Process) members() []info {
	if p.gone.Load() {
		return nil
	}
	var queue []int
	if family.waitsFor(p.pid) {
		queue = append(queue, p.pid)
	}
	for _, orphan := range family.orphans() {
		if p.ownsOrphan(orphan) {
			queue = append(queue, orphan)
		}
	}
	var members []info
	for ; len(queue) > 0; queue = queue[1:] {
		if i, ok := readInfo(queue[0]); ok && !i.zombie {
			members = append(members, i)
			queue = append(queue, children(i.pid)...)
		}
	}
	return members
}

func (p *Process) ownsOrphan(pid int) bool {
	if p.standIn {
		return !slices.Contains(p.earlier, pid)
	}
	return p.inGroup(pid) || hasSetting(pid, p.mark)
}

func (p *Process) inGroup(id int) bool {
	group, err := unix.Getpgid(id)
	return err == nil && group == p.pid
}

// Owner returns the command's process that has this process or thread ID, or 0 if none has.
func (p *Process) Owner(id int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	owner, known := p.owners[id]
	if !known && id > 0 {
		owner = p.findOwner(id)
		p.owners[id] = owner
	}
	return owner
}

func (p *Process) findOwner(id int) int {
	group, err := unix.Getpgid(id)
	if err == nil && group != p.pid && family.waitsFor(group) {
		return 0 // A neighbour of the same runner, known without reading /proc.
	}
	asked, ok := readInfo(id)
	if err == nil && group == p.pid {
		if ok {
			return asked.pid
		}
		return id
	}
	for i := asked; ok && i.pid != os.Getpid(); i, ok = readInfo(i.parent) {
		if i.pid == p.pid || i.parent == os.Getpid() && p.ownsOrphan(i.pid) {
			return asked.pid
		}
	}
	return 0
}

// Resident returns the memory in bytes that the command's processes hold now. Pages that they
// share count once for each.
func (p *Process) Resident() int64 {
	var sum int64
	for _, member := range p.members() {
		sum += member.resident
	}
	return sum
}

// Signal sends a signal to the command's process group.
func (p *Process) Signal(sig os.Signal) {
	if number, ok := sig.(syscall.Signal); ok && !p.gone.Load() {
		_ = unix.Kill(-p.pid, number)
	}
}

// signalAll also reaches the descendants that have left the group.
func (p *Process) signalAll(sig syscall.Signal) {
	for _, member := range p.members() {
		if !p.inGroup(member.pid) {
			_ = unix.Kill(member.pid, sig)
		}
	}
	p.Signal(sig)
}

// Leftovers waits up to patience for the descendants of an ended command to follow it, and
// describes those that have not.
func (p *Process) Leftovers(patience time.Duration) []string {
	<-p.done
	if p.awaitEmpty(patience) {
		return nil
	}
	var names []string
	for _, member := range p.members() {
		names = append(names, fmt.Sprintf("%s (pid %d)", member.name, member.pid))
	}
	if !procUsable() {
		names = append(names, fmt.Sprintf("process group %d", p.pid))
	}
	return names
}

// Stop ends the command and all its descendants: SIGTERM, and SIGKILL for those that outlast the
// grace. It reports false if some process survives even that, as one stuck in a driver can; the
// command then counts as killed, so that nobody waits for it.
func (p *Process) Stop(grace time.Duration) bool {
	p.signalAll(unix.SIGTERM)
	p.signalAll(unix.SIGCONT)
	if p.awaitEmpty(grace) {
		return true
	}
	// More than once, for a process that was being started at that moment.
	const rounds, pause = 40, 250 * time.Millisecond
	for range rounds {
		p.signalAll(unix.SIGKILL)
		if p.awaitEmpty(pause) {
			return true
		}
	}
	p.end(Killed(unix.SIGKILL))
	return false
}

// awaitEmpty polls, because only a parent is told of a process's end.
func (p *Process) awaitEmpty(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !p.empty(); pause = min(2*pause, 20*time.Millisecond) {
		if !time.Now().Before(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	p.gone.Store(true)
	return true
}

func (p *Process) empty() bool {
	select {
	case <-p.done:
	default:
		return false
	}
	// The group is asked too: a walk can miss a process whose parent ends during it.
	return p.gone.Load() || len(p.members()) == 0 && unix.Kill(-p.pid, 0) != nil
}
