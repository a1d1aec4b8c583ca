package measure

import (
	"context"
	"time"

	"github.com/gpuci/gpuci/cuda/kernels"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// This file chooses the fastest way to launch the read, write and copy kernels on a card. There are
// four choices, which make up to 64 shapes:
//
//   - the accesses that a thread keeps in flight: 1, 2, 4 or 8
//   - the cache policy: the default, or streaming, in which loads bypass L1 and stores are evicted first
//   - the threads in a block: 128, 256, 512 or 1024
//   - the grid: a block for each tile of the data, or as many looping blocks as the card holds
//
// The search first varies one choice at a time and keeps the best value of each, which takes 9 trials.
// It then tries the remaining combinations until its time is spent.

// A shape replaces the best so far only if it is faster by tuningMargin, so that noise does not decide.
const tuningMargin = 0.002

// firstShape is where the search starts. Each thread has 64 bytes in flight, which makes over 64 KiB on a
// multiprocessor. The A100, H100 and H200 need 16 to 48 KiB there to hide their memory's latency.
func (c *card) firstShape() shape {
	return shape{unroll: kernels.DefaultUnroll, threads: min(256, c.device.MaxThreads)}
}

// axes are the ways to vary a shape, in the order of their usual effect on the rate. Each returns its
// variations of one shape.
func (c *card) axes() []func(shape) []shape {
	var blockSizes []int
	for threads := 128; threads <= min(1024, c.device.MaxThreads); threads *= 2 {
		blockSizes = append(blockSizes, threads)
	}
	return []func(shape) []shape{
		axis(kernels.Unrolls, func(s *shape, unroll int) { s.unroll = unroll }),
		axis([]bool{false, true}, func(s *shape, streaming bool) { s.streaming = streaming }),
		axis(blockSizes, func(s *shape, threads int) { s.threads = threads }),
		axis([]bool{false, true}, func(s *shape, resident bool) { s.resident = resident }),
	}
}

func axis[T any](values []T, set func(*shape, T)) func(shape) []shape {
	return func(s shape) []shape {
		var shapes []shape
		for _, value := range values {
			set(&s, value)
			shapes = append(shapes, s)
		}
		return shapes
	}
}

// search returns the fastest shape. It improves one axis at a time, and then, while there is time,
// tries every other combination.
func search(first shape, axes []func(shape) []shape, rate func(shape) (float64, error), inTime func() bool) (best shape, err error) {
	rates := map[shape]float64{}
	try := func(s shape) {
		if _, tried := rates[s]; !tried && err == nil {
			if rates[s], err = rate(s); rates[s] > rates[best]*(1+tuningMargin) {
				best = s
			}
		}
	}
	best = first
	try(first)
	all := []shape{first}
	for _, vary := range axes {
		for _, s := range vary(best) {
			try(s)
		}
		var wider []shape
		for _, s := range all {
			wider = append(wider, vary(s)...)
		}
		all = wider
	}
	for _, s := range all {
		if inTime() {
			try(s)
		}
	}
	return best, err
}

// tune chooses the shape of a plain test.
func (c *card) tune(ctx context.Context, test bandwidth.Test) error {
	chunks := []bandwidth.Chunk{c.plan.Tuning}
	data, err := c.newDataCheck(test, chunks, 1)
	if err != nil {
		return err
	}
	trials := map[shape]int{}
	rate := func(s shape) (float64, error) {
		c.progress.report("%s: tuning %s", c.result, test)
		l, err := c.newLaunch(referenceCase(test), s, chunks, data.pattern)
		if err != nil {
			return 0, err
		}
		rate, _, err := c.sampleStream(ctx, sampleLimits{}, c.stream, l.on(c.stream), c.plan.Tuning.Size)
		if err == nil {
			trials[s] = len(c.result.Tuning)
			c.result.Tuning = append(c.result.Tuning, bandwidth.Trial{Test: test, Kernel: l.kernel, Blocks: l.blocks, Threads: l.threads, GBs: rate.Median})
		}
		return rate.Median, err
	}
	deadline := time.Now().Add(4 * c.options.SampleBudget)
	if c.shapes[test], err = search(c.firstShape(), c.axes(), rate, func() bool { return time.Now().Before(deadline) }); err != nil {
		return err
	}
	c.result.Tuning[trials[c.shapes[test]]].Chosen = true
	_, err = data.finish()
	return err
}

func referenceCase(test bandwidth.Test) bandwidth.Case {
	return bandwidth.Case{Test: test, Mode: bandwidth.Sequential, Pool: bandwidth.AutoBlocks, Kind: bandwidth.Int4}
}
