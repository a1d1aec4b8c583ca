package measure

import (
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/cuda/kernels"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/size"
)

// card is a GPU under measurement. Its context owns every stream, event and buffer here.
type card struct {
	options  *bandwidth.Options
	progress *progress
	monitor  monitor
	device   *driver.Device
	result   *bandwidth.Card

	context   *driver.Context
	module    *driver.Module
	functions map[string]*driver.Function
	stream    *driver.Stream   // for the sequential and distributed modes
	pool      []*driver.Stream // for the concurrent mode
	events    []*driver.Event

	log     *driver.Buffer // the kernels' MismatchLog
	table   *driver.Buffer // the spans of a distributed launch
	staging *driver.HostBuffer
	scratch *driver.Buffer

	plan       *bandwidth.Plan
	shapes     map[bandwidth.Test]shape // as tuned, for each plain test
	retryables []retryable
	// peerHang says that the card is stuck in a peer copy. The link's finding reports that.
	peerHang bool
}

// fail records the first error of a card, after which it is left alone.
func (c *card) fail(err error) {
	if errors.Is(err, driver.ErrHung) {
		err = fmt.Errorf("%w (if one launch may take longer, raise --timeout)", err)
	}
	if err != nil && !c.failed() {
		c.result.Errors = append(c.result.Errors, err.Error())
	}
}

func (c *card) failed() bool { return len(c.result.Errors) > 0 || c.peerHang }

func (c *card) open(image []byte) (err error) {
	c.result.Busy = c.monitor.pollOtherProcesses(0)
	if c.context, err = c.device.Open(); err != nil {
		return err
	}
	if c.module, err = c.context.Load(image); err != nil {
		return fmt.Errorf("loading the kernels, which need compute capability 7.0 and driver 525: %w", err)
	}
	c.functions = map[string]*driver.Function{}
	if c.stream, err = c.context.NewStream(); err != nil {
		return err
	}
	if err = c.allocateBookkeeping(); err != nil {
		return err
	}
	return c.allocateScratch()
}

// allocateBookkeeping allocates the table of spans and the mismatch log. It must run before
// allocateScratch, which may take all the memory that is left.
func (c *card) allocateBookkeeping() (err error) {
	tableSize := bandwidth.MaxChunks * kernels.SpanSize
	if c.staging, err = c.context.AllocateHost(tableSize); err != nil {
		return err
	}
	if c.table, err = c.context.Allocate(tableSize); err != nil {
		return err
	}
	if c.log, err = c.context.Allocate(kernels.MismatchLogSize); err != nil {
		return err
	}
	if err = c.stream.Zero(c.log.Address, c.log.Size); err != nil {
		return err
	}
	return c.stream.Synchronize()
}

// allocateScratch retries with a slightly smaller size, because not all free memory can be allocated.
func (c *card) allocateScratch() error {
	const step, steps = 32 * size.MiB, 8
	free, err := c.context.FreeMemory()
	if err != nil {
		return err
	}
	bytes := bandwidth.ScratchSize(free, c.options.ScratchShare(c.device.Integrated))
	for try := 0; ; try++ {
		c.result.ScratchBytes = bytes
		c.scratch, err = c.context.Allocate(max(bytes, bandwidth.Alignment))
		if bytes -= step; !errors.Is(err, driver.ErrOutOfMemory) || try == steps || bytes <= 0 {
			return err
		}
	}
}

func (c *card) makePlan() (err error) {
	if c.plan, err = bandwidth.NewPlan(c.options.Selection, c.result.Limits(), c.result.ScratchBytes); err != nil {
		return err
	}
	c.result.Skipped, c.result.Sampled = c.plan.Skipped, c.plan.Sampled
	return nil
}

func (c *card) function(name string) (*driver.Function, error) {
	if function, known := c.functions[name]; known {
		return function, nil
	}
	function, err := c.module.Function(name)
	if err == nil {
		c.functions[name] = function
	}
	return function, err
}

// grow returns the first n of a list, after creating those that it lacks.
func grow[T any](list *[]T, n int, create func() (T, error)) ([]T, error) {
	for len(*list) < n {
		item, err := create()
		if err != nil {
			return nil, err
		}
		*list = append(*list, item)
	}
	return (*list)[:n], nil
}
