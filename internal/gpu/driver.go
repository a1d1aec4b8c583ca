// Package gpu reads the machine's cards through NVML. It is the only importer of go-nvml.
//
// It never changes a card's settings. Every call into the driver runs under a watchdog, so a hung
// driver gives ErrHung instead of a hung process, and every symbol is looked up before it is
// called, so an old driver gives ErrUnsupported instead of a crash. All of it is safe for
// concurrent use.
package gpu

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Errors that callers tell apart.
var (
	ErrNoDriver    = errors.New("no NVIDIA driver")
	ErrUnsupported = errors.New("not supported by this card or driver")
	ErrLost        = errors.New("the GPU is lost")
	ErrHung        = errors.New("the NVIDIA driver does not answer")
)

// TimeoutVariable names the variable that holds how long a driver call may take, such as "30s".
const TimeoutVariable = "GPUCI_NVML_TIMEOUT"

// defaultTimeout is generous because a driver without persistence mode starts each card in turn.
const defaultTimeout = time.Minute

// Driver is a loaded NVML. It stays loaded until the process ends.
type Driver struct {
	timeout time.Duration
	symbols sync.Map     // name to bool
	stuck   atomic.Int32 // calls that passed the timeout and have not returned
}

// Open loads NVML through the usual library search. Its error matches ErrNoDriver or ErrHung,
// unless the timeout's variable is malformed.
func Open() (*Driver, error) {
	d := &Driver{timeout: defaultTimeout}
	if text := os.Getenv(TimeoutVariable); text != "" {
		timeout, err := time.ParseDuration(text)
		if err != nil || timeout <= 0 {
			return nil, fmt.Errorf("%s: %q is not a duration such as 30s", TimeoutVariable, text)
		}
		d.timeout = timeout
	}
	status, err := guard(d, "nvmlInit", nvml.Init)
	switch {
	case err != nil:
		return nil, err
	case status == nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, fmt.Errorf("%w: libnvidia-ml.so.1 was not found", ErrNoDriver)
	case status != nvml.SUCCESS:
		return nil, fmt.Errorf("%w: nvmlInit: %w", ErrNoDriver, status)
	}
	return d, nil
}

// Version returns the driver's version, such as "570.148.08".
func (d *Driver) Version() (string, error) {
	return call(d, "nvmlSystemGetDriverVersion", nvml.SystemGetDriverVersion)
}

// IsFailure reports whether an error means that the machine, not the test, is at fault.
func IsFailure(err error) bool {
	return errors.Is(err, ErrLost) || errors.Is(err, ErrHung)
}

// has reports whether the driver exports a function. go-nvml picks a function's newest version by
// itself, so an unversioned name is found under any of them.
func (d *Driver) has(symbol string) bool {
	if found, ok := d.symbols.Load(symbol); ok {
		known, _ := found.(bool)
		return known
	}
	exported := func(name string) bool { return nvml.Extensions().LookupSymbol(name) == nil }
	found := exported(symbol) || exported(symbol+"_v2") || exported(symbol+"_v3")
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
