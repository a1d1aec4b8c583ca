package execute

import (
	"context"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
)

// Host runs tests on the job's cards. It is safe for concurrent use.
type Host struct {
	options Options
	ledger  *ledger.Ledger
	machine func() (*machine, error)
	opened  atomic.Pointer[machine]
	ports   sync.Map // the values of MASTER_PORT that running tests have

	mu   sync.Mutex
	kept []*process.Process // ended tests whose children live on
}

// Open prepares a host. The driver is loaded when it is first needed: cpu tests run without one.
func Open(options Options) *Host {
	h := &Host{options: options}
	h.machine = sync.OnceValues(func() (*machine, error) {
		m, err := openMachine(h.ledger.SharedFile)
		h.opened.Store(m)
		return m, err
	})
	h.ledger = &ledger.Ledger{Folder: options.StateDir, Parent: os.Getenv(ledger.LeaseVariable), Used: h.usedMiB}
	return h
}

// Cards returns the job's cards, in the order of its CUDA_VISIBLE_DEVICES. There may be none. It
// fails with a *gpu.CardError if one of them could not be opened.
func (h *Host) Cards() ([]*gpu.Device, error) {
	m, err := h.machine()
	if err != nil {
		return nil, err
	}
	for _, card := range m.cards {
		if card.Err != nil {
			return nil, m.fault(card)
		}
	}
	return slices.Clone(m.cards), nil
}

// UsableCards is Cards without those that have failed. It fails only if all of them have.
func (h *Host) UsableCards() ([]*gpu.Device, error) {
	m, err := h.machine()
	if err != nil {
		return nil, err
	}
	return m.healthy(m.cards, min(1, len(m.cards)))
}

// CardsByPosition returns an entry for each card that the job's CUDA_VISIBLE_DEVICES names. It is nil
// for a card that is not among UsableCards, so that the others keep their positions.
func (h *Host) CardsByPosition() ([]*gpu.Device, error) {
	usable, err := h.UsableCards()
	if err != nil {
		return nil, err
	}
	cards := slices.Clone(h.opened.Load().listed)
	for i, card := range cards {
		if !slices.Contains(usable, card) {
			cards[i] = nil
		}
	}
	return cards, nil
}

// Faults lists the job's cards that have failed so far. It does not load the driver.
func (h *Host) Faults() []*gpu.CardError {
	m := h.opened.Load()
	if m == nil {
		return nil
	}
	var faults []*gpu.CardError
	for _, card := range m.cards {
		if fault := m.fault(card); fault != nil {
			faults = append(faults, fault)
		}
	}
	return faults
}

// TellsProcessesApart reports whether tests can share the job's cards and still be measured. It
// turns false once a run has shown that the driver's process list is blind.
func (h *Host) TellsProcessesApart() bool {
	m, err := h.machine()
	return err == nil && m.meter.TellsProcessesApart() && !slices.ContainsFunc(m.cards, func(c *gpu.Device) bool { return m.unshared[c] })
}

// DriverVersion returns the driver's version, or "" if that is unknown.
func (h *Host) DriverVersion() string {
	m, err := h.machine()
	if err != nil {
		return ""
	}
	return m.version
}

// Shareable reports whether one of the job's cards can hold two tests: its capacity is known, and
// its compute mode admits a second process. A shared test gets any other card whole.
func (h *Host) Shareable(card *gpu.Device) bool {
	m, err := h.machine()
	return err == nil && !m.unshared[card]
}

// Survey reads the ledger and the job's cards. Tests can be granted a card's capacity less its
// foreign memory.
func (h *Host) Survey(ctx context.Context) (*ledger.Survey, error) {
	cards, err := h.UsableCards()
	if err != nil {
		return nil, err
	}
	return h.ledger.Survey(ctx, ledgerCandidates(cards))
}

// Reserve holds whole cards for work that is not a test. It needs no NVML, and does not wait for
// memory that is in use outside the ledger.
func (h *Host) Reserve(ctx context.Context, name string, uuids []string, notify func(Event)) (release func(), err error) {
	request := ledger.Request{Name: name}
	known, _ := h.UsableCards()
	for _, uuid := range uuids {
		card := ledger.Candidate{UUID: uuid, Label: uuid}
		if found := withUUIDs(known, uuid); len(found) > 0 {
			card = ledgerCandidates(found)[0]
		}
		request.Cards = append(request.Cards, card)
	}
	budgetsOnly := &ledger.Ledger{Folder: h.ledger.Folder, Parent: h.ledger.Parent}
	held, err := budgetsOnly.Acquire(ctx, request, h.wait(&Test{Notify: notify}))
	if err != nil {
		return nil, err
	}
	return held.Release, nil
}

// Close ends the processes that tests with KeepChildren have left.
func (h *Host) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.kept {
		p.Stop(leakGrace)
	}
	h.kept = nil
}

func (h *Host) keep(p *process.Process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, p)
}

// keepsAny reports whether a process that a test was allowed to leave still lives.
func (h *Host) keepsAny() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = slices.DeleteFunc(h.kept, func(p *process.Process) bool { return len(p.Leftovers(0)) == 0 })
	return len(h.kept) > 0
}

func (h *Host) usedMiB(uuid string) (int64, error) {
	m, err := h.machine()
	if err != nil {
		return 0, err
	}
	memory, err := m.occupancy(m.leased([]string{uuid})[0])
	return memory.Used / size.MiB, err
}

func withUUIDs(cards []*gpu.Device, uuids ...string) []*gpu.Device {
	var found []*gpu.Device
	for _, uuid := range uuids {
		if i := slices.IndexFunc(cards, func(c *gpu.Device) bool { return c.UUID == uuid }); i >= 0 {
			found = append(found, cards[i])
		}
	}
	return found
}

func ledgerCandidates(cards []*gpu.Device) []ledger.Candidate {
	converted := make([]ledger.Candidate, len(cards))
	for i, card := range cards {
		converted[i] = ledger.Candidate{UUID: card.MemoryID(), Label: "GPU " + strconv.Itoa(card.Index), CapacityMiB: card.CapacityMiB}
	}
	return converted
}
