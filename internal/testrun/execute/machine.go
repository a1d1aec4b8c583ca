package execute

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/sample"
)

// machine is the job's part of the host, as the driver describes it.
type machine struct {
	version    string
	cards      []*gpu.Device // one that could not be opened has Err set
	listed     []*gpu.Device // in the mask's order, including those that add leaves out
	numbered   bool          // see gpu.Job
	prohibited int           // cards left out because of their compute mode
	unshared   map[*gpu.Device]bool
	container  ledger.Container // the job's limit on host memory; set only where a GPU is integrated
	meter      sample.Meter
	bestCards  func(uuids []string, count int) []string
	// outside opens the host's other cards, which is slow, and is done only to look for an escaped test.
	outside func() []*gpu.Device
	faults  sync.Map // *gpu.Device to *gpu.CardError
}

func openMachine(sharedFile func(name string) (*os.File, error)) (*machine, error) {
	driver, err := gpu.Open()
	if err != nil {
		return nil, err
	}
	job, err := openJob(driver, sharedFile)
	if err != nil {
		return nil, err
	}
	m := &machine{listed: job.Cards, numbered: job.Numbered, unshared: map[*gpu.Device]bool{}}
	if m.version, err = driver.Version(); errors.Is(err, gpu.ErrHung) {
		return nil, err
	}
	for _, card := range job.Cards {
		m.add(card)
	}
	if anyIntegrated(m.cards) {
		m.container.LimitMiB, m.container.ID = process.MemoryLimit()
	}
	m.meter.Listing, m.meter.Namespace = sample.ListingOf(m.version, process.InPIDNamespace()), process.Namespace()
	if process.InGVisor() {
		m.meter.Listing = sample.HostIDs
	}
	if slices.ContainsFunc(m.cards, func(c *gpu.Device) bool { return c.Err == nil && c.Paged() }) {
		m.meter.Listing, m.meter.Desktop = sample.NoMemory, true
	}
	m.meter.Open = func(name string) (sample.File, error) { return sharedFile(name) }
	working, _ := m.healthy(m.cards, 0)
	m.bestCards = bestConnected(working)
	m.outside = sync.OnceValue(func() []*gpu.Device {
		if _, masked := os.LookupEnv(gpu.MaskVariable); !masked {
			return nil
		}
		all, _ := driver.Cards()
		ours := memoryIDs(m.cards)
		return slices.DeleteFunc(all, func(c *gpu.Device) bool { return c.Err != nil || slices.Contains(ours, c.MemoryID()) })
	})
	return m, nil
}

// openJob keeps the host's layout in a shared file, so that only the first job has to open every card
// to find its own.
func openJob(driver *gpu.Driver, sharedFile func(name string) (*os.File, error)) (gpu.Job, error) {
	if _, masked := os.LookupEnv(gpu.MaskVariable); !masked {
		return driver.Job(nil)
	}
	file, err := sharedFile("layout")
	if err != nil {
		return driver.Job(nil)
	}
	defer func() { _ = file.Close() }()
	var known gpu.Layout
	const mostBytes = 1 << 20
	if json.NewDecoder(io.LimitReader(file, mostBytes)).Decode(&known) != nil {
		known = nil
	}
	job, err := driver.Job(known)
	if data, _ := json.Marshal(job.Layout); job.Layout != nil {
		_, _ = file.WriteAt(data, 0) // The decoder stops before whatever is left of a longer one.
	}
	return job, err
}

func (m *machine) add(card *gpu.Device) {
	switch {
	case card.Err != nil:
		m.faults.Store(card, &gpu.CardError{Card: card, Err: card.Err})
	case card.Prohibited():
		m.prohibited++
		return
	case slices.Contains(memoryIDs(m.cards), card.MemoryID()):
		return // MIG compute instances that share memory are one card here, or it would be given twice.
	default:
		m.unshared[card] = card.CapacityMiB == 0 || card.OneProcessOnly()
	}
	m.cards = append(m.cards, card)
}

// fault returns how a card has failed, or nil.
func (m *machine) fault(card *gpu.Device) *gpu.CardError {
	stored, _ := m.faults.Load(card)
	fault, _ := stored.(*gpu.CardError)
	return fault
}

// healthy drops the cards that have failed. If fewer than needed are left, its error is a card's fault.
func (m *machine) healthy(cards []*gpu.Device, needed int) ([]*gpu.Device, error) {
	var left []*gpu.Device
	var failure error
	for _, card := range cards {
		if fault := m.fault(card); fault != nil {
			failure = fault
		} else {
			left = append(left, card)
		}
	}
	if len(left) < needed {
		return nil, failure
	}
	return left, nil
}

// leased returns the job's cards that the ledger knows by these names.
func (m *machine) leased(ids []string) []*gpu.Device {
	all := memoryIDs(m.cards)
	cards := make([]*gpu.Device, len(ids))
	for i, id := range ids {
		cards[i] = m.cards[slices.Index(all, id)]
	}
	return cards
}

func memoryIDs(cards []*gpu.Device) []string {
	ids := make([]string, len(cards))
	for i, card := range cards {
		ids[i] = card.MemoryID()
	}
	return ids
}

// sampled returns the cards for reading. When one of them fails, its error names it, and no later
// test is given it.
func (m *machine) sampled(cards []*gpu.Device) []sample.Source {
	sampled := make([]sample.Source, len(cards))
	for i, card := range cards {
		sampled[i] = sampledCard{card, m}
	}
	return sampled
}

type sampledCard struct {
	*gpu.Device
	machine *machine
}

func (c sampledCard) Memory() (gpu.Memory, error) { return c.read(c.Device.Memory) }

// occupancy reads a card for admitting tests to it.
func (m *machine) occupancy(card *gpu.Device) (gpu.Memory, error) {
	return sampledCard{card, m}.read(card.Occupancy)
}

func (c sampledCard) read(ask func() (gpu.Memory, error)) (gpu.Memory, error) {
	if fault := c.machine.fault(c.Device); fault != nil {
		return gpu.Memory{}, fault
	}
	memory, err := ask()
	if !gpu.IsFailure(err) {
		return memory, err
	}
	fault := &gpu.CardError{Card: c.Device, Err: err}
	if errors.Is(err, gpu.ErrLost) { // A hang is a fault of the driver, and says nothing about this card.
		c.machine.faults.Store(c.Device, fault)
	}
	return memory, fault
}
