package gpu

import (
	"errors"
	"fmt"
	"time"

	"github.com/gpuci/gpuci/internal/gpu/nvml"
)

// has reports whether the driver exports a function. go-nvml picks a function's newest version by
// itself, so an unversioned name is found under any of them.
func (d *Driver) has(symbol string) bool {
	if found, ok := d.symbols.Load(symbol); ok {
		known, _ := found.(bool)
		return known
	}
	found := nvml.Exports(symbol) || nvml.Exports(symbol+"_v2") || nvml.Exports(symbol+"_v3")
	d.symbols.Store(symbol, found)
	return found
}

// call runs one go-nvml function, named by its C symbol, under the watchdog.
func call[T any](d *Driver, symbol string, function func() (T, nvml.Return)) (T, error) {
	var zero T
	if !d.has(symbol) {
		return zero, fmt.Errorf("%s: %w", symbol, ErrUnsupported)
	}
	type answer struct {
		value  T
		status nvml.Return
	}
	got, err := guard(d, symbol, func() answer {
		value, status := function()
		return answer{value, status}
	})
	if err != nil {
		return zero, err
	}
	switch got.status {
	case nvml.SUCCESS:
		return got.value, nil
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_ARGUMENT_VERSION_MISMATCH:
		return zero, fmt.Errorf("%s: %w", symbol, ErrUnsupported)
	case nvml.ERROR_NO_PERMISSION:
		return zero, fmt.Errorf("%s: %w: %w", symbol, ErrUnsupported, got.status)
	case nvml.ERROR_GPU_IS_LOST, nvml.ERROR_RESET_REQUIRED:
		return zero, fmt.Errorf("%w: %s: %w", ErrLost, symbol, got.status)
	default:
		return zero, fmt.Errorf("%s: %w", symbol, got.status)
	}
}

// retryPauses separate the tries of a call that must work. Together they outlast a passing error.
var retryPauses = []time.Duration{time.Millisecond, 20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond}

// insist is call for what every working card can answer, such as its UUID and memory. It tries again
// after an error, and an error that lasts is ErrLost whatever its code: a dead card often answers
// 999, "unknown error".
func insist[T any](d *Driver, symbol string, function func() (T, nvml.Return)) (T, error) {
	for try := 0; ; try++ {
		value, err := call(d, symbol, function)
		switch {
		case err == nil, errors.Is(err, ErrUnsupported), errors.Is(err, ErrHung), errors.Is(err, nvml.ERROR_NOT_FOUND):
			return value, err
		case try < len(retryPauses):
			time.Sleep(retryPauses[try])
		case errors.Is(err, ErrLost):
			return value, err
		default:
			return value, fmt.Errorf("%w: %w", ErrLost, err)
		}
	}
}

// guard gives up on a function after the timeout. A C call cannot be cancelled, so its thread
// stays behind; until it returns, further calls fail at once instead of piling up.
func guard[T any](d *Driver, symbol string, function func() T) (T, error) {
	var zero T
	if d.stuck.Load() > 0 {
		return zero, fmt.Errorf("%w: an earlier call has not returned in %v", ErrHung, d.timeout)
	}
	done := make(chan T, 1)
	go func() { done <- function() }()
	// The time passes in steps, so that a process that was suspended does not blame the driver.
	const steps = 4
	timer := time.NewTimer(d.timeout / steps)
	defer timer.Stop()
	for range steps {
		select {
		case value := <-done:
			return value, nil
		case <-timer.C:
			timer.Reset(d.timeout / steps)
		}
	}
	d.stuck.Add(1)
	go func() {
		<-done
		d.stuck.Add(-1)
	}()
	return zero, fmt.Errorf("%w: %s has not returned in %v", ErrHung, symbol, d.timeout)
}
