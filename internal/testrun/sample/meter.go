package sample

import (
	"fmt"
	"hash/fnv"
	"sync"
	"sync/atomic"

	"github.com/gpuci/gpuci/internal/gpu"
)

// Source gives the readings of one card. A *gpu.Device is one.
type Source interface {
	MemoryID() string
	Memory() (gpu.Memory, error)
	ComputeProcesses() ([]gpu.Process, error)
	OtherProcesses() ([]gpu.Process, error)
	Utilization() (gpu.Utilization, error)
}

// Tree is the part of a *process.Tree that is sampled.
type Tree interface {
	Owner(id int) int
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

// Meter measures the tests of one process. Set its fields before its first use; after that it is
// safe for concurrent use.
type Meter struct {
	Listing Listing
	// Desktop says that a desktop may be drawing on the cards, as on Windows it always may.
	Desktop bool
	// Namespace identifies the PID namespace. A process list is shared only within one, and not at
	// all if this is 0.
	Namespace uint64
	// Open returns the file of this name that all the host's meters share. If it is nil or fails, this
	// meter reads the driver by itself.
	Open func(name string) (File, error)

	mu      sync.Mutex
	files   map[string]File
	readers map[string]*reader // by MemoryID, while the card has a session

	proven atomic.Bool // a list has shown a test with its memory
	blind  atomic.Bool // a list has left out a test that was on the card, or its memory
}

// TellsProcessesApart reports whether tests can be measured beside neighbours, as far as the
// driver's version and the runs so far show.
func (m *Meter) TellsProcessesApart() bool {
	return m.Listing == Full && (m.proven.Load() || !m.blind.Load())
}

// file returns a shared file, or a private one if that cannot be opened. The caller holds m.mu.
func (m *Meter) file(name string) File {
	if m.files == nil {
		m.files = map[string]File{}
	}
	if m.files[name] == nil && m.Open != nil {
		if file, err := m.Open("readings-" + name); err == nil {
			m.files[name] = file
		}
	}
	if m.files[name] == nil {
		m.files[name] = new(privateFile)
	}
	return m.files[name]
}

// subscribe has the gauge fed with its card's readings until unsubscribe.
func (m *Meter) subscribe(g *gauge) *reader {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := g.card.MemoryID()
	r := m.readers[id]
	if r == nil {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(id))
		r = newReader(m, g, m.file(fmt.Sprintf("%016x", hash.Sum64())), pace{m.file("pace")})
		if m.readers == nil {
			m.readers = map[string]*reader{}
		}
		m.readers[id] = r
		defer r.start()
	}
	r.add(g)
	return r
}

func (m *Meter) unsubscribe(r *reader, g *gauge) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.remove(g) == 0 {
		delete(m.readers, g.card.MemoryID())
		r.stop()
	}
}
