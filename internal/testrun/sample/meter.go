// Package sample samples what a running test uses.
//
// There are two ways to its GPU memory. On cards that it has to itself, the rise in device memory
// is right with every driver. Beside neighbours only the driver's process list can tell it apart,
// and not every driver's does. When neither holds, the record says so and has no figure.
package sample

import (
	"fmt"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
)

// Card is the part of a *gpu.Device that is sampled.
type Card interface {
	Memory() (gpu.Memory, error)
	Processes() ([]gpu.Process, error)
	Utilization() (gpu.Utilization, error)
}

// Tree is the part of a *process.Process that is sampled.
type Tree interface {
	Owner(id int) int
	Resident() int64
	Done() <-chan struct{}
}

// Listing is what a driver's process list says of a test, in this PID namespace.
type Listing int

// The kinds of listing.
const (
	Full     Listing = iota // its processes, and their memory
	NoMemory                // its processes, all at zero
	HostIDs                 // numbers that mean nothing here
)

// ListingOf knows the drivers that are blind inside a PID namespace.
func ListingOf(driverVersion string, inNamespace bool) Listing {
	var major, minor int
	if _, err := fmt.Sscanf(driverVersion, "%d.%d", &major, &minor); err != nil || !inNamespace || major >= 565 {
		return Full
	}
	if major < 535 || major == 535 && minor < 113 {
		return HostIDs
	}
	return NoMemory
}

// Meter measures the tests of one process, which share its readings of the process lists: those
// are slow, and reading them often stalls the card. It is safe for concurrent use.
type Meter struct {
	Listing Listing
	lists   sync.Map // Card to *list
}

// list is a card's latest process list.
type list struct {
	sync.Mutex
	processes []gpu.Process
	used      int64 // device memory when it was read
	at, next  time.Time
}

const (
	// listDuty keeps the driver's time in process lists to a twentieth.
	listDuty = 20
	// listShelfLife bounds the use of a list while device memory stays the same.
	listShelfLife = 500 * time.Millisecond
)

// processes returns the card's list, read since the given time and as current as is affordable.
func (m *Meter) processes(card Card, used int64, since time.Time) ([]gpu.Process, error) {
	stored, _ := m.lists.LoadOrStore(card, new(list))
	l, _ := stored.(*list)
	l.Lock()
	defer l.Unlock()
	now := time.Now()
	if (used != l.used || now.Sub(l.at) > listShelfLife) && now.After(l.next) {
		processes, err := card.Processes()
		if err != nil {
			return nil, err
		}
		l.processes, l.used, l.at = processes, used, now
		l.next = now.Add(min(listDuty*time.Since(now), listShelfLife))
	}
	if l.at.Before(since) {
		return nil, nil
	}
	return l.processes, nil
}
