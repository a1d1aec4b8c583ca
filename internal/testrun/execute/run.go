package execute

import (
	"context"
	"errors"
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
// *process.StartError, a *SignalError, a *gpu.CardError or the context's cause; or it matches
// ledger.ErrNeverFits, ledger.ErrWaitTooLong, gpu.ErrNoDriver or gpu.ErrHung; or it is a fault of the
// ledger's folder.
func (h *Host) Run(ctx context.Context, test Test) (Result, error) {
	r := &run{Hold: &Hold{host: h, test: &test}, rewind: process.Rewinder(test.Command.Stdin)}
	defer r.Release()
	err := r.await(ctx, r.acquire)
	for again := err == nil; again; {
		attempts := len(r.result.Records)
		switch err = r.attempt(ctx); {
		case errors.Is(err, gpu.ErrLost):
			again, err = r.moveElsewhere(ctx, err, len(r.result.Records) > attempts)
		case err == nil:
			again, err = r.retryAlone(ctx)
		default:
			again = false
		}
	}
	return r.result, err
}

// run is one call of Run.
type run struct {
	*Hold
	asked   time.Time // when the latest wait began
	rewind  func() bool
	retried bool         // it has been given its cards alone
	ending  *SignalError // set once a signal has asked the test to end
	result  Result
}

func (r *run) await(ctx context.Context, wait func(context.Context) error) error {
	r.asked = time.Now()
	if r.test.Need.Group == record.CPU {
		return nil
	}
	if r.ending != nil {
		return r.ending
	}
	return untilSignal(ctx, r.test.Signals, wait)
}

func (r *run) mayRetry() bool {
	return !r.host.options.NoRetry && !r.test.NoRetry && r.test.Pool == nil
}

// announceRetry says that the last attempt gives no verdict. It reports false instead if the test
// cannot be run again.
func (r *run) announceRetry(failure, next string) bool {
	if !r.rewind() {
		r.test.notify(Event{Kind: Warning, Message: failure + "; it cannot be run again, because it has consumed its input"})
		return false
	}
	r.test.notify(Event{Kind: Retrying, Message: failure + "; " + next})
	r.result.Last().Retried = true
	return true
}

// moveElsewhere waits for other cards after one has been lost, and reports whether it has got them.
func (r *run) moveElsewhere(ctx context.Context, fault error, started bool) (bool, error) {
	if _, err := r.host.request(r.machine, r.test); err != nil || !r.mayRetry() {
		return false, fault
	}
	if started && !r.announceRetry(fault.Error(), "running it again on another card") {
		return false, fault
	}
	r.retried = false
	err := r.await(ctx, r.acquire)
	return err == nil, err
}

// retryAlone waits for whole cards if the last attempt's failure may be due to others, and reports
// whether it has got them. It keeps its place in the queue, so it waits only for the tests that are running.
func (r *run) retryAlone(ctx context.Context) (bool, error) {
	failure := r.retryReason(r.result.Last())
	if failure == "" || r.retried || !r.mayRetry() || !r.announceRetry(failure, "running it once more, alone") {
		return false, nil
	}
	// No card smaller than those on which it has just failed.
	smallest := smallestCapacity(r.cards)
	r.request.Cards = slices.DeleteFunc(r.request.Cards, func(c ledger.Candidate) bool { return c.CapacityMiB < smallest })
	if len(r.result.Last().Neighbours) > 0 { // The retry waits for those, but not for a resident that leaves room for it.
		r.request.PeakMiB = max(r.request.PeakMiB, r.request.BudgetMiB)
	}
	r.request.BudgetMiB, r.request.BudgetsMiB, r.retried = 0, nil, true
	err := r.await(ctx, r.take)
	// By now the neighbours have ended, and have said all that they know.
	for _, n := range r.lease.Neighbours() {
		if n.OverranMiB > 0 {
			r.test.notify(Event{Kind: Warning, Message: fmt.Sprintf("its neighbour %s overran: it used %s of a budget of %s",
				phrase.Printable(n.Name), size.FormatMiB(n.OverranMiB), size.FormatMiB(n.BudgetMiB))})
		}
	}
	if err != nil {
		return false, fmt.Errorf("it could not be run again: %w", err)
	}
	return true, nil
}

// retryReason describes a failure that others may have caused, or returns "".
func (r *run) retryReason(rec *record.Record) string {
	if rec.Passed || rec.Interrupted || !rec.Crowded() || rec.OutOfMemory == "" && !r.host.options.Confirm {
		return ""
	}
	failure, company := "failed", phrase.List(rec.Neighbours)
	if rec.TimedOut {
		failure = "timed out"
	}
	if len(rec.Neighbours) == 0 {
		company = size.FormatMiB(rec.LeftoverMiB) + " of other programs' memory"
	}
	if rec.OutOfMemory != "" {
		company += ", and " + rec.OutOfMemory
	}
	return failure + " beside " + company
}
