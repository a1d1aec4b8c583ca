package process

import (
	"os"
	"slices"
	"sync"
	"time"
)

// info is a process's entry in the process table.
type info struct {
	pid      int
	parent   int
	group    int
	name     string
	resident int64 // bytes
	zombie   bool
}

// Tree is a view of a process and its descendants. It is safe for concurrent use.
type Tree struct {
	members   func() []info
	findOwner func(id int) int

	mu     sync.Mutex
	owners map[int]int // the answers of Owner, which outlast the processes
}

// Attach returns the tree of a process that somebody else started. A descendant whose parent has
// ended is no longer part of it. Owner leaves out the branches whose first process is separate,
// which may be nil.
func Attach(pid int, separate func(pid int) bool) *Tree {
	return &Tree{
		members: func() []info { return descendants([]int{pid}) },
		findOwner: func(id int) int {
			nearest := 0
			if hasAncestor(id, func(i info) bool {
				nearest = i.pid
				return i.pid == pid || separate != nil && separate(i.pid)
			}) && nearest == pid {
				return processOf(id)
			}
			return 0
		},
	}
}

// End waits for the tree's present members to end, and kills those that outlast the grace.
func (t *Tree) End(grace time.Duration) {
	left, deadline := t.members(), time.Now().Add(grace)
	for ; len(left) > 0 && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		left = descendants(pidsOf(left))
	}
	for _, pid := range pidsOf(left) {
		if p, err := os.FindProcess(pid); err == nil {
			_, _ = p.Kill(), p.Release()
		}
	}
}

func pidsOf(members []info) []int {
	pids := make([]int, len(members))
	for i, member := range members {
		pids[i] = member.pid
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// descendants returns these processes and all below them, except those that have ended.
func descendants(queue []int) []info {
	var found []info
	for ; len(queue) > 0; queue = queue[1:] {
		if i, ok := lookUp(queue[0]); ok && !i.zombie {
			found = append(found, i)
			queue = append(queue, children(i.pid)...)
		}
	}
	return found
}

// hasAncestor reports whether the process with this process or thread ID, or one above it, matches.
func hasAncestor(id int, matches func(info) bool) bool {
	const deepest = 1000 // Reused IDs can make a chain of parents into a loop.
	i, ok := lookUp(processOf(id))
	for depth := 0; ok && depth < deepest; depth++ {
		if matches(i) {
			return true
		}
		i, ok = lookUp(i.parent)
	}
	return false
}

// Owner returns the tree's process that has this process or thread ID, or 0 if none has.
func (t *Tree) Owner(id int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	owner, known := t.owners[id]
	if !known && id > 0 {
		// A long-lived tree meets so many strangers that their IDs come round again.
		const mostRemembered = 1024
		if t.owners == nil || len(t.owners) >= mostRemembered {
			t.owners = map[int]int{}
		}
		owner = t.findOwner(id)
		t.owners[id] = owner
	}
	return owner
}

// Resident returns the memory in bytes that the tree's processes hold now. Pages that they share
// count once for each.
func (t *Tree) Resident() int64 {
	var sum int64
	for _, member := range t.members() {
		sum += member.resident
	}
	return sum
}

// UsesCUDA reports whether one of the tree's processes has loaded the CUDA driver's library.
func (t *Tree) UsesCUDA() bool {
	return slices.ContainsFunc(t.members(), func(i info) bool { return hasLoadedCUDA(i.pid) })
}

// Settings returns the values of a variable that the tree's processes were started with, each once
// and sorted. It cannot see what a process has changed since.
func (t *Tree) Settings(name string) (values []string) {
	for _, member := range t.members() {
		if value, set := Getenv(environment(member.pid), name); set {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
