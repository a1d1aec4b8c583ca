package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// Run returns when the test has ended and its cards are free again. Ending the context stops the
// test, whose record is then marked as interrupted.
//
// The result holds the attempts that were made, also beside an error. The error is a
// *process.StartError, a *SignalError or the context's cause; or it matches lease.ErrNeverFits,
// lease.ErrWaitTooLong, gpu.ErrNoDriver or gpu.IsFailure; or it is a fault of the ledger's folder.
func (h *Host) Run(ctx context.Context, test Test) (Result, error) {
	r := &run{host: h, test: &test, asked: time.Now()}
	if test.Need.Group == record.CPU {
		err := r.attempt(ctx, record.CPU)
		return r.result, err
	}
	defer func() {
		if r.lease != nil {
			r.lease.Release()
		}
	}()
	err := r.onCards(ctx)
	return r.result, err
}

// run is one call of Run.
type run struct {
	host    *Host
	test    *Test
	asked   time.Time // when the current wait began
	machine *machine
	request ledger.Request
	lease   *ledger.Lease
	result  Result
}

func (r *run) onCards(ctx context.Context) error {
	if err := untilSignal(ctx, r.test.Signals, r.acquire); err != nil {
		return err
	}
	if r.request.BudgetMiB == 0 {
		return r.attempt(ctx, record.Exclusive)
	}
	rewind := process.Rewinder(r.test.Command.Stdin)
	if err := r.attempt(ctx, record.Shared); err != nil {
		return err
	}
	first := r.result.Last()
	if first.OutOfMemory == "" || len(first.Neighbours) == 0 || r.host.options.NoRetry {
		return nil
	}
	failure := fmt.Sprintf("failed beside %s, and %s", phrase.List(first.Neighbours), first.OutOfMemory)
	if !rewind() {
		r.test.notify(Event{Kind: Warning, Message: failure + "; it cannot be run again, because it has consumed its input"})
		return nil
	}
	r.test.notify(Event{Kind: Retrying, Message: failure + "; running it once more, alone"})
	first.Retried = true
	return r.retry(ctx)
}

func (r *run) acquire(ctx context.Context) (err error) {
	if r.machine, err = interruptible(ctx, r.host.machine); err != nil {
		return err
	}
	if r.request, err = r.host.request(r.machine, r.test); err != nil {
		return err
	}
	r.lease, err = r.host.ledger.Acquire(ctx, r.request, r.wait())
	return err
}

// interruptible abandons a call when the context ends: loading a driver can take a minute.
func interruptible[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

func (r *run) wait() ledger.Wait {
	wait := r.host.wait(r.test)
	wait.Choose = r.machine.bestCards
	return wait
}

// retry keeps the lease's place in the queue, so that it waits only for the tests that are running.
func (r *run) retry(ctx context.Context) error {
	// No card smaller than those on which it has just run out of memory.
	smallest := smallestCapacity(r.cards())
	r.request.Cards = slices.DeleteFunc(r.request.Cards, func(c ledger.Card) bool { return c.CapacityMiB < smallest })
	r.request.BudgetMiB, r.asked = 0, time.Now()
	err := untilSignal(ctx, r.test.Signals, func(ctx context.Context) error { return r.lease.Exchange(ctx, r.request, r.wait()) })
	// By now the neighbours have ended, and have said all that they know.
	for _, n := range r.lease.Neighbours() {
		if n.OverranMiB > 0 {
			r.test.notify(Event{Kind: Warning, Message: fmt.Sprintf("its neighbour %s overran: it used %s of a budget of %s",
				phrase.Printable(n.Name), size.FormatMiB(n.OverranMiB), size.FormatMiB(n.BudgetMiB))})
		}
	}
	if err != nil {
		return fmt.Errorf("it could not be run again: %w", err)
	}
	return r.attempt(ctx, record.Exclusive)
}

// cards returns the cards that are held now.
func (r *run) cards() []*gpu.Device {
	if r.lease == nil {
		return nil
	}
	return withUUIDs(r.machine.cards, r.lease.Cards()...)
}
