package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// SignalError says that a signal ended a wait for cards.
type SignalError struct{ Signal syscall.Signal }

func (e *SignalError) Error() string {
	return process.SignalName(e.Signal) + " while waiting for a GPU"
}

// request turns a test's need into a request to the ledger.
func (h *Host) request(m *machine, test *Test) (ledger.Request, error) {
	need, cards := test.Need, m.cards
	if test.Cards != nil {
		cards = withUUIDs(m.cards, gpu.UUIDs(test.Cards)...)
	}
	if len(cards) == 0 {
		return ledger.Request{}, noCards()
	}
	request := ledger.Request{Name: test.Name, Count: need.GPUs, Seconds: need.Seconds, ResidentMiB: h.options.ResidentMiB}
	if h.options.FewerGPUs {
		request.Count = min(request.Count, len(cards))
	}
	if need.Group == record.Shared {
		if need.MemoryMiB <= 0 {
			return request, errors.New("a shared test needs a memory budget")
		}
		request.Count = cmp.Or(request.Count, 1)
		cards = preferred(cards, request.Count, func(c *gpu.Device) bool { return !m.unshared[c] })
		tooSmall := h.options.FewerGPUs && slices.ContainsFunc(largeEnough(cards, request.Count, need.MemoryMiB),
			func(c *gpu.Device) bool { return c.CapacityMiB < need.MemoryMiB })
		if !tooSmall && !slices.ContainsFunc(cards, func(c *gpu.Device) bool { return m.unshared[c] }) {
			request.BudgetMiB = need.MemoryMiB
		}
	}
	if request.Count > 0 && request.BudgetMiB == 0 {
		cards = largeEnough(cards, request.Count, max(need.PeakMiB, need.MemoryMiB))
	}
	if h.keepsAny() {
		request.ResidentMiB = math.MaxInt32 // A fixture's memory stays until its tests have run.
	}
	request.Cards = ledgerCards(cards)
	return request, nil
}

func noCards() error {
	if mask, set := os.LookupEnv(gpu.MaskVariable); set {
		return fmt.Errorf("%w: %s=%q leaves the job no card", ledger.ErrNeverFits, gpu.MaskVariable, mask)
	}
	return fmt.Errorf("%w: the driver reports no card", ledger.ErrNeverFits)
}

// preferred narrows cards to those that pass a check, unless that leaves too few.
func preferred(cards []*gpu.Device, count int, check func(*gpu.Device) bool) []*gpu.Device {
	if passed := slices.DeleteFunc(slices.Clone(cards), func(c *gpu.Device) bool { return !check(c) }); len(passed) >= count {
		return passed
	}
	return cards
}

func largeEnough(cards []*gpu.Device, count int, mib int64) []*gpu.Device {
	return preferred(cards, count, func(c *gpu.Device) bool { return c.CapacityMiB >= mib })
}

// bestConnected returns a lease.Wait.Choose. It reads the links when it first has a choice to make.
func bestConnected(cards []*gpu.Device) func([]string, int) []string {
	matrix := sync.OnceValue(func() *links.Matrix {
		m, _ := gpu.Links(cards) // Without a matrix, Best takes the first cards.
		return m
	})
	all := gpu.UUIDs(cards)
	return func(uuids []string, count int) []string {
		if count < 2 {
			return uuids[:count]
		}
		var positions []int
		for _, uuid := range uuids {
			positions = append(positions, slices.Index(all, uuid))
		}
		var chosen []string
		for _, position := range matrix().Best(positions, count) {
			chosen = append(chosen, all[position])
		}
		return chosen
	}
}

func (h *Host) wait(test *Test) ledger.Wait {
	wait := ledger.Wait{Limit: h.options.MaxWait}
	if !h.options.Deadline.IsZero() {
		left := max(time.Until(h.options.Deadline), time.Nanosecond)
		wait.Limit = min(cmp.Or(wait.Limit, left), left)
	}
	if test.Notify != nil {
		wait.Notice = func(waited time.Duration, obstacles string) {
			test.notify(Event{Kind: Waiting, Message: fmt.Sprintf("waiting for %v: %s", waited.Round(time.Second), obstacles)})
		}
	}
	return wait
}

// untilSignal runs a wait that a fatal signal ends. Such a signal is never lost: it is the result
// even if the wait has just succeeded.
func untilSignal(ctx context.Context, signals <-chan os.Signal, wait func(context.Context) error) error {
	if signals == nil {
		return wait(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var caught error
	var watching sync.WaitGroup
	watching.Go(func() {
		for caught == nil {
			select {
			case <-ctx.Done():
				return
			case sig := <-signals:
				if number, ok := sig.(syscall.Signal); ok && process.ActByDefault(sig) {
					caught = &SignalError{Signal: number}
					cancel(caught)
				}
			}
		}
	})
	err := wait(ctx)
	cancel(nil)
	watching.Wait()
	return cmp.Or(caught, err)
}
