package process

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// The parent-death signal reaches only a command's first process. A kill switch reaches a whole
// process group, and needs no watchdog process. It is a pipe of which this process holds both ends,
// each set to send SIGKILL to the group in place of SIGIO. Nothing is ever written to it. When this
// process dies, however it dies, the kernel closes one end first, and that event fires the other.
type killSwitch [2]int

func armKillSwitch(group int) (killSwitch, error) {
	var ends killSwitch
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return ends, err
	}
	for _, fd := range ends {
		// The owner is set last. gVisor sends the signal once as soon as it starts to watch a writable pipe.
		for _, setting := range [][2]int{{unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}, {unix.F_SETOWN, -group}} {
			if _, err := unix.FcntlInt(uintptr(fd), setting[0], setting[1]); err != nil {
				ends.disarm()
				return ends, err
			}
		}
	}
	return ends, nil
}

func (k killSwitch) disarm() {
	for _, fd := range k {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0)
	}
	for _, fd := range k {
		_ = unix.Close(fd)
	}
}

// killSwitches holds a switch for each of a command's process groups.
type killSwitches struct {
	mu     sync.Mutex
	armed  map[int]killSwitch
	closed bool
}

// mostSwitches bounds the descriptors that one command costs.
const mostSwitches = 32

// keep arms a switch for each of these groups, and disarms the others.
func (s *killSwitches) keep(groups []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for group, armed := range s.armed {
		if !slices.Contains(groups, group) {
			armed.disarm()
			delete(s.armed, group)
		}
	}
	if s.armed == nil {
		s.armed = map[int]killSwitch{}
	}
	for _, group := range groups {
		if _, has := s.armed[group]; !has && !s.closed && len(s.armed) < mostSwitches {
			if armed, err := armKillSwitch(group); err == nil {
				s.armed[group] = armed
			}
		}
	}
}

func (s *killSwitches) has(group int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, has := s.armed[group]
	return has
}

func (s *killSwitches) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.keep(nil)
}
