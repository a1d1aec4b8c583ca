package driver

// #include "api.h"
import "C"

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Context is a device's primary context, and the owner of all that is created in it.
type Context struct {
	Device *Device

	handle C.gpuci_context
	owned  []*resource
}

// resource is something to release exactly once.
type resource struct {
	context *Context
	symbol  string
	release func() C.gpuci_enum
}

// Open retains the device's primary context.
func (d *Device) Open() (*Context, error) {
	c := &Context{Device: d}
	err := d.watch.call("cuDevicePrimaryCtxRetain", func() C.gpuci_enum { return C.gpuci_cuDevicePrimaryCtxRetain(&c.handle, d.handle) })
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Close waits for queued work, then releases all that the context owns, newest first, and the
// context itself. It carries on after an error and returns the first.
func (c *Context) Close() error {
	err := c.Synchronize()
	for _, r := range slices.Backward(c.owned) {
		err = cmp.Or(err, r.Free())
	}
	c.owned = nil
	return cmp.Or(err, c.Device.watch.call("cuDevicePrimaryCtxRelease", func() C.gpuci_enum {
		return C.gpuci_cuDevicePrimaryCtxRelease_v2(c.Device.handle)
	}))
}

// Synchronize waits for the work of every stream of the context.
func (c *Context) Synchronize() error {
	return c.call("cuCtxSynchronize", func() C.gpuci_enum { return C.gpuci_cuCtxSynchronize() })
}

// Expect tells the watchdog how long the queued work should take, so that waiting for it is no
// hang. It holds for the device's calls until the next Expect.
func (c *Context) Expect(work time.Duration) { c.Device.watch.work.Store(int64(work)) }

// EnablePeer gives this context direct access to the peer's memory, but not the reverse. Access
// that is already enabled is no error.
func (c *Context) EnablePeer(peer *Context) error {
	err := c.call("cuCtxEnablePeerAccess", func() C.gpuci_enum { return C.gpuci_cuCtxEnablePeerAccess(peer.handle, 0) })
	if errors.Is(err, CodeError(C.GPUCI_CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)) {
		return nil
	}
	return err
}

// DisablePeer undoes EnablePeer.
func (c *Context) DisablePeer(peer *Context) error {
	return c.call("cuCtxDisablePeerAccess", func() C.gpuci_enum { return C.gpuci_cuCtxDisablePeerAccess(peer.handle) })
}

// call makes the context current first: that is state of the thread, and goroutines change threads.
func (c *Context) call(symbol string, function func() C.gpuci_enum) error {
	return c.Device.watch.call(symbol, func() C.gpuci_enum {
		if result := C.gpuci_cuCtxSetCurrent(c.handle); result != 0 {
			return result
		}
		return function()
	})
}

func (c *Context) own(symbol string, release func() C.gpuci_enum) *resource {
	r := &resource{context: c, symbol: symbol, release: release}
	c.owned = append(c.owned, r)
	return r
}

// Free releases the resource before its context does. A second call does nothing.
func (r *resource) Free() error {
	release := r.release
	if release == nil {
		return nil
	}
	r.release = nil
	return r.context.call(r.symbol, release)
}
