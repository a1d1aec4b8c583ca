package execute

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
)

// SignalError says that a signal ended a wait.
type SignalError struct {
	Signal  syscall.Signal
	awaited string
}

func (e *SignalError) Error() string {
	return process.SignalName(e.Signal) + " while waiting for " + cmp.Or(e.awaited, "a GPU")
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

// noteSignal remembers a request to end, so that no further attempt follows it.
func (r *run) noteSignal(sig os.Signal) {
	if number, ok := sig.(syscall.Signal); ok && process.AsksToEnd(sig) {
		r.ending = &SignalError{Signal: number}
	}
}

// unlessStuck does the work that follows a test's end, which a hung driver or a full output pipe can
// block. Once a signal has asked the test to end, it abandons that work after stopGrace.
func (r *run) unlessStuck(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var limit <-chan time.Time
	for {
		if r.ending != nil && limit == nil {
			limit = time.After(stopGrace)
		}
		select {
		case err := <-done:
			return err
		case sig := <-r.test.Signals:
			r.noteSignal(sig)
		case <-limit:
			return &SignalError{Signal: r.ending.Signal, awaited: "the driver, or for the test's output to be read"}
		}
	}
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
