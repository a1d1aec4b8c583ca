package driver

// #include "api.h"
import "C"

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// watchdog makes the calls of one device.
type watchdog struct {
	timeout time.Duration
	work    atomic.Int64 // nanoseconds that are added to the timeout
	hang    atomic.Pointer[error]
}

// call runs a function of the driver on a thread that it has to itself. A C call cannot be
// cancelled, so after the timeout that thread is left behind.
func (w *watchdog) call(symbol string, function func() C.gpuci_enum) error {
	if hang := w.hang.Load(); hang != nil {
		return *hang
	}
	done := make(chan CodeError, 1)
	go func() {
		runtime.LockOSThread()
		result := CodeError(function())
		runtime.UnlockOSThread()
		done <- result
	}()
	timeout := w.timeout + time.Duration(w.work.Load())
	result, returned := await(done, timeout)
	switch {
	case !returned:
		hang := fmt.Errorf("%w: %s has not returned in %v", ErrHung, symbol, timeout.Round(time.Millisecond))
		w.hang.Store(&hang)
		return hang
	case result != 0:
		return fmt.Errorf("%s: %w", symbol, result)
	}
	return nil
}

// await spends the timeout in steps, so that time in which the process was suspended is at most
// one of them.
func await(done <-chan CodeError, timeout time.Duration) (result CodeError, returned bool) {
	const steps = 4
	for range steps {
		select {
		case result = <-done:
			return result, true
		case <-time.After(timeout / steps):
		}
	}
	return 0, false
}
