package execute

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// mostNeighbours bounds a record's list.
const mostNeighbours = 64

// Hold is a lease on cards, or a place in a pool. Call Resize and Release from one goroutine at a
// time; the other methods are safe for concurrent use.
type Hold struct {
	host    *Host
	test    *Test
	machine *machine
	request ledger.Request
	lease   *ledger.Lease // nil for a cpu test; the pool's for a pooled one
	seat    *seat         // nil outside a pool
	cards   []*gpu.Device

	mu      sync.Mutex
	budgets []int64 // by card; nil for whole cards
	workers map[int]*Worker
}

// Hold waits for the cards that a test needs, and starts nothing. It uses the test's Name, Need, Cards,
// Prefer, Pool and Notify. Its errors are those of Run.
func (h *Host) Hold(ctx context.Context, test Test) (*Hold, error) {
	hold := &Hold{host: h, test: &test}
	if err := hold.acquire(ctx); err != nil {
		hold.Release()
		return nil, err
	}
	return hold, nil
}

func (h *Hold) acquire(ctx context.Context) (err error) {
	if h.test.Need.Group == record.CPU {
		return nil
	}
	if h.machine, err = interruptible(ctx, h.host.machine); err != nil {
		return err
	}
	if h.test.Pool != nil {
		return h.test.Pool.admit(h)
	}
	for {
		if h.request, err = h.host.request(h.machine, h.test); err != nil {
			return err
		}
		// A card that is lost during the wait is left out of the next request.
		if err = h.take(ctx); !h.host.options.FewerGPUs || !errors.Is(err, gpu.ErrLost) {
			return err
		}
	}
}

// take waits for the request's cards. It gives up any that it has, and keeps its place in the queue.
func (h *Hold) take(ctx context.Context) (err error) {
	request, wait := h.request, h.wait()
	if anyIntegrated(h.machine.cards) {
		// The host memory that is added can make a budget that fits beside a resident too large for that.
		request.PeakMiB, wait.OrWhole = max(request.PeakMiB, request.BudgetMiB), true
		request.BudgetMiB, request.BudgetsMiB = h.reserved(request.BudgetMiB)[0], h.reserved(request.BudgetsMiB...)
		request.Container = h.machine.container
	}
	if h.lease == nil {
		h.lease, err = h.host.ledger.Acquire(ctx, request, wait)
	} else {
		err = h.lease.Exchange(ctx, request, wait)
	}
	if err != nil {
		return err
	}
	if h.lease.Whole() {
		h.request.BudgetMiB, h.request.BudgetsMiB, h.request.PeakMiB = 0, nil, request.PeakMiB
	}
	h.cards = h.machine.leased(h.lease.Cards())
	if h.request.BudgetsMiB == nil && h.request.BudgetMiB > 0 {
		h.setBudgets([]int64{h.request.BudgetMiB})
	} else {
		h.setBudgets(h.request.BudgetsMiB)
	}
	for _, card := range h.cards {
		outside := h.lease.Found(card.MemoryID()).OutsideMiB
		if h.request.BudgetMiB == 0 && h.request.ResidentMiB == 0 && outside > ledger.DefaultResidentMiB(card.CapacityMiB) {
			h.test.notify(Event{Kind: Warning, Message: fmt.Sprintf("has %v to itself, but other programs keep %s of it", card, size.FormatMiB(outside))})
		}
	}
	return nil
}

// setBudgets takes one budget for each card, one for all, or none.
func (h *Hold) setBudgets(budgets []int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.budgets = slices.Clone(budgets); len(budgets) == 1 {
		h.budgets = slices.Repeat(budgets, len(h.cards))
	}
}

func (h *Hold) wait() ledger.Wait {
	wait, first := h.host.wait(h.test), memoryIDs(h.test.Prefer)
	if h.request.Count > 1 {
		wait.Choose = func(offered []string, count int) []string {
			if len(first) == count && !slices.ContainsFunc(first, func(id string) bool { return !slices.Contains(offered, id) }) {
				return first
			}
			return h.machine.bestCards(offered, count)
		}
	}
	return wait
}

// Resize changes the budgets on the held cards, as ledger.Lease.Resize does: shrinking is immediate,
// and growing waits its turn or fails with ledger.ErrWanted. It is not for a cpu or a pooled hold.
func (h *Hold) Resize(ctx context.Context, to ledger.Size) error {
	reserved := to
	reserved.BudgetsMiB = h.reserved(to.BudgetsMiB...)
	err := h.lease.Resize(ctx, reserved, h.host.wait(h.test))
	if err == nil {
		h.setBudgets(to.BudgetsMiB)
	}
	return err
}

// Wanted is closed when a waiter cannot start until this idle hold is released. Get it anew after Resize.
func (h *Hold) Wanted() <-chan struct{} { return h.lease.Wanted() }

// Cards returns the held cards, in the order of their budgets.
func (h *Hold) Cards() []*gpu.Device { return slices.Clone(h.cards) }

// Alone reports whether no other test has been on the cards since they were granted.
func (h *Hold) Alone() bool {
	return h.lease != nil && h.lease.Alone() && (h.seat == nil || len(h.seat.neighbours()) == 0)
}

// Release detaches the workers and gives the cards back. A second call does nothing.
func (h *Hold) Release() {
	for _, worker := range h.attached() {
		worker.Detach()
	}
	h.host.ports.Range(func(port, holder any) bool {
		if holder == h {
			h.host.ports.Delete(port)
		}
		return true
	})
	switch {
	case h.seat != nil:
		h.seat.leave()
	case h.lease != nil:
		h.lease.Release()
	}
}

// budgetMiB is the largest budget on any card, or 0 for whole cards.
func (h *Hold) budgetMiB() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Max(append(slices.Clip(h.budgets), 0))
}

func (h *Hold) group() record.Group {
	switch {
	case h.lease == nil:
		return record.CPU
	case h.budgetMiB() > 0:
		return record.Shared
	}
	return record.Exclusive
}

func (h *Hold) neighbours() (names []string) {
	if h.seat != nil {
		names = h.seat.neighbours()
	} else if h.group() == record.Shared {
		for _, n := range h.lease.Neighbours() {
			names = append(names, n.Name)
		}
	}
	names = names[:min(len(names), mostNeighbours)]
	for i, name := range names {
		names[i] = phrase.Printable(name)
	}
	return names
}

// newRecord describes a run that sees these of the held cards.
func (h *Hold) newRecord(name string, cards []*gpu.Device) *record.Record {
	rec := &record.Record{
		Version: document.Version, Test: name, Attempt: 1, Group: h.group(), BudgetMiB: h.budgetMiB(), Pooled: h.seat != nil,
		Cards: []record.Card{}, Method: record.Unmeasured, Distrust: "no GPU was watched while it ran", Start: time.Now(),
	}
	rec.Host, _ = os.Hostname()
	if len(cards) == 0 {
		return rec
	}
	h.machine.describe(rec, cards)
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.budgets) > 0 && slices.Min(h.budgets) < rec.BudgetMiB {
		for i, card := range cards {
			rec.Cards[i].BudgetMiB = h.budgets[slices.Index(h.cards, card)]
		}
	}
	return rec
}

// describe lists the cards in a record.
func (m *machine) describe(rec *record.Record, cards []*gpu.Device) {
	rec.Driver, rec.JobCards = m.version, len(m.cards)
	if slices.ContainsFunc(m.cards, func(c *gpu.Device) bool { return c.MIG }) {
		// A process sees all the whole GPUs or one MIG instance, so a run can never have seen more.
		rec.JobCards = max(len(cards), len(slices.DeleteFunc(slices.Clone(m.cards), func(c *gpu.Device) bool { return c.MIG })))
	}
	for _, card := range cards {
		rec.Cards = append(rec.Cards, record.Card{Card: card.Card})
	}
}
