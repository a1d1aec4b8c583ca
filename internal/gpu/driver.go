// Package gpu reads the machine's cards through NVML. It is the only user of package nvml.
//
// It never changes a card's settings. Every call into the driver runs under a watchdog, so a hung
// driver gives ErrHung instead of a hung process, and every symbol is looked up before it is
// called, so an old driver gives ErrUnsupported instead of a crash. A card counts as lost only
// when it keeps failing, never after one error. All of it is safe for concurrent use.
package gpu

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuci/gpuci/internal/gpu/nvml"
)

// Errors that callers tell apart.
var (
	ErrNoDriver    = errors.New("no NVIDIA driver")
	ErrNoLibrary   = fmt.Errorf("%w: %s was not found", ErrNoDriver, nvml.Library)
	ErrUnsupported = errors.New("not supported by this card or driver")
	ErrLost        = errors.New("the GPU is lost")
	ErrHung        = errors.New("the NVIDIA driver does not answer")
)

// CardError says which card is at fault. Its Err matches ErrLost or ErrHung.
type CardError struct {
	Card *Device
	Err  error
}

func (e *CardError) Error() string { return fmt.Sprintf("%v: %v", e.Card, e.Err) }

func (e *CardError) Unwrap() error { return e.Err }

// TimeoutVariable names the variable that holds how long a driver call may take, such as "30s".
const TimeoutVariable = "GPUCI_NVML_TIMEOUT"

// defaultTimeout is generous because a driver without persistence mode starts each card in turn.
const defaultTimeout = time.Minute

// Driver is a loaded NVML. It stays loaded until the process ends.
type Driver struct {
	timeout time.Duration
	version func() (string, error)
	symbols sync.Map     // name to bool
	stuck   atomic.Int32 // calls that passed the timeout and have not returned
}

// Open loads NVML through the usual library search, or on Windows from the system's folders.
// Its error matches ErrNoDriver or ErrHung,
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
	d.version = sync.OnceValues(func() (string, error) { return insist(d, "nvmlSystemGetDriverVersion", nvml.SystemGetDriverVersion) })
	status, err := guard(d, "nvmlInit", func() nvml.Return {
		status := nvml.Init()
		for _, pause := range retryPauses {
			if status != nvml.ERROR_UNKNOWN && status != nvml.ERROR_TIMEOUT {
				break
			}
			time.Sleep(pause)
			status = nvml.Init()
		}
		return status
	})
	switch {
	case err != nil:
		return nil, err
	case status == nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, ErrNoLibrary
	case status != nvml.SUCCESS:
		return nil, fmt.Errorf("%w: nvmlInit: %w", ErrNoDriver, status)
	}
	return d, nil
}

// Version returns the driver's version, such as "570.148.08".
func (d *Driver) Version() (string, error) {
	return d.version()
}

// IsFailure reports whether an error means that the machine, not the test, is at fault.
func IsFailure(err error) bool {
	return errors.Is(err, ErrLost) || errors.Is(err, ErrHung)
}
