package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Neighbour is a test that held one of a lease's cards at the same time.
type Neighbour struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	BudgetMiB int64  `json:"budget_mib"`
	// OverranMiB is the most that it is known to have used above its budget, budget included; else 0.
	OverranMiB int64 `json:"overran_mib,omitempty"`
}

func neighbourOf(e *Entry) Neighbour {
	n := Neighbour{ID: e.ID, Name: e.Name, BudgetMiB: e.BudgetMiB}
	for _, holding := range e.Held {
		if used := holding.UsedMiB; used != nil && !e.exclusive() && *used > e.BudgetMiB {
			n.OverranMiB = max(n.OverranMiB, *used)
		}
	}
	return n
}

// A pipe carries lines: an empty one to wake its owner, or a Neighbour.
var wakeUp = []byte("\n")

func (n Neighbour) line() []byte {
	data, _ := json.Marshal(n)
	return append(data, '\n')
}

// send reports whether anybody listens. It never blocks.
func (f *folder) send(id string, line []byte) bool {
	fd, _, err := f.open(id+pipeSuffix, unix.O_WRONLY, unix.S_IFIFO)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	_, err = unix.Write(fd, line)
	return !errors.Is(err, unix.EPIPE)
}

// watch wakes an inbox when another entry's owner ends. Closing the result, which may be nil, stops it.
func (f *folder) watch(id string, in *inbox) *os.File {
	fd, _, err := f.open(id+pipeSuffix, unix.O_WRONLY, unix.S_IFIFO)
	if err != nil {
		return nil
	}
	pipe := os.NewFile(uintptr(fd), id)
	go func() {
		raw, err := pipe.SyscallConn()
		if err != nil {
			return
		}
		// A pipe's write end reports an error when the last reader has gone.
		err = raw.Read(func(fd uintptr) bool {
			count, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0)
			return count > 0
		})
		if err == nil || raw.Control(func(uintptr) {}) == nil {
			in.rouse()
		}
	}()
	return pipe
}

// inbox is what has come through an owner's pipe.
type inbox struct {
	woken chan struct{}

	mu         sync.Mutex
	pipe       syscall.RawConn
	partial    []byte
	neighbours []Neighbour
}

func (in *inbox) listen(pipe *os.File) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pipe = raw
	go func() {
		_ = raw.Read(func(fd uintptr) bool {
			in.drain(fd)
			return false
		})
	}()
}

func (in *inbox) drain(fd uintptr) {
	in.mu.Lock()
	defer in.mu.Unlock()
	var buffer [4096]byte // PIPE_BUF: no line is longer
	for {
		count, _ := unix.Read(int(fd), buffer[:])
		if count <= 0 {
			in.partial = nil // Lines are written whole, so a remainder is garbage.
			return
		}
		lines := bytes.Split(append(in.partial, buffer[:count]...), wakeUp)
		in.partial = lines[len(lines)-1]
		for _, line := range lines[:len(lines)-1] {
			if n := new(Neighbour); json.Unmarshal(line, n) == nil {
				in.note(*n)
			} else {
				in.rouse()
			}
		}
	}
}

func (in *inbox) rouse() {
	select {
	case in.woken <- struct{}{}:
	default:
	}
}

// note needs the lock. It ignores an ID that could not be a file's name in the folder.
func (in *inbox) note(n Neighbour) {
	if _, ok := idOf(n.ID, ""); !ok {
		return
	}
	i := slices.IndexFunc(in.neighbours, func(known Neighbour) bool { return known.ID == n.ID })
	if i < 0 {
		in.neighbours = append(in.neighbours, n)
	} else {
		in.neighbours[i].OverranMiB = max(in.neighbours[i].OverranMiB, n.OverranMiB)
	}
}

func (in *inbox) meet(n Neighbour) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.note(n)
}

// known includes every note that was sent before the call.
func (in *inbox) known() []Neighbour {
	in.mu.Lock()
	pipe := in.pipe
	in.mu.Unlock()
	if pipe != nil {
		_ = pipe.Control(in.drain)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.neighbours)
}
