package driver

// #include "api.h"
import "C"

// Stream is a queue of work that never waits for the default stream.
type Stream struct {
	*resource
	handle C.gpuci_stream
}

// Event is a point in a stream, timed by the device.
type Event struct {
	*resource
	handle C.gpuci_event
}

// NewStream returns a non-blocking stream.
func (c *Context) NewStream() (*Stream, error) {
	var handle C.gpuci_stream
	err := c.call("cuStreamCreate", func() C.gpuci_enum { return C.gpuci_cuStreamCreate(&handle, C.GPUCI_CU_STREAM_NON_BLOCKING) })
	if err != nil {
		return nil, err
	}
	return &Stream{c.own("cuStreamDestroy", func() C.gpuci_enum { return C.gpuci_cuStreamDestroy_v2(handle) }), handle}, nil
}

// NewEvent returns an event for the streams of this context.
func (c *Context) NewEvent() (*Event, error) {
	var handle C.gpuci_event
	if err := c.call("cuEventCreate", func() C.gpuci_enum { return C.gpuci_cuEventCreate(&handle, 0) }); err != nil {
		return nil, err
	}
	return &Event{c.own("cuEventDestroy", func() C.gpuci_enum { return C.gpuci_cuEventDestroy_v2(handle) }), handle}, nil
}

// Synchronize waits for all that is queued, and returns any error that it met.
func (s *Stream) Synchronize() error {
	return s.context.call("cuStreamSynchronize", func() C.gpuci_enum { return C.gpuci_cuStreamSynchronize(s.handle) })
}

// Record queues the event.
func (s *Stream) Record(event *Event) error {
	return s.context.call("cuEventRecord", func() C.gpuci_enum { return C.gpuci_cuEventRecord(event.handle, s.handle) })
}

// Await holds later work back until the event's latest recording is reached. The event may be of
// another context.
func (s *Stream) Await(event *Event) error {
	return s.context.call("cuStreamWaitEvent", func() C.gpuci_enum { return C.gpuci_cuStreamWaitEvent(s.handle, event.handle, 0) })
}

// Synchronize waits until the event's latest recording is reached.
func (e *Event) Synchronize() error {
	return e.context.call("cuEventSynchronize", func() C.gpuci_enum { return C.gpuci_cuEventSynchronize(e.handle) })
}

// SecondsSince waits for the event, and returns the device's time between an earlier one and it.
func (e *Event) SecondsSince(start *Event) (float64, error) {
	if err := e.Synchronize(); err != nil {
		return 0, err
	}
	var milliseconds C.float
	err := e.context.call("cuEventElapsedTime", func() C.gpuci_enum { return C.gpuci_cuEventElapsedTime(&milliseconds, start.handle, e.handle) })
	if err != nil {
		return 0, err
	}
	return float64(milliseconds) / 1e3, nil
}
