package measure

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// minSampledChunks are visited whatever the sweep's budget: both ends of the memory and its middle.
const minSampledChunks = 3

// job is one case on its chunks.
type job struct {
	bandwidth.Case
	chunks []bandwidth.Chunk // one in the sequential mode
	run    int
}

// measureMemory tunes the kernels, measures them beside the driver's copy, and runs the plan.
func (c *card) measureMemory(ctx context.Context) error {
	defer c.summarize()
	c.shapes = map[bandwidth.Test]shape{}
	for _, test := range bandwidth.PlainTests {
		if err := c.tune(ctx, test); err != nil {
			return err
		}
	}
	for _, test := range append(slices.Clone(bandwidth.PlainTests), bandwidth.DriverCopy) {
		if err := c.add(ctx, &c.result.Reference, job{referenceCase(test), []bandwidth.Chunk{c.plan.Reference}, 1}); err != nil {
			return err
		}
	}
	if err := c.sweepChunks(ctx); err != nil {
		return err
	}
	together := c.jobs(c.plan.Together, bandwidth.Concurrent, bandwidth.Distributed)
	for i, j := range together {
		c.progress.report("%s: %s, case %d of %d", c.result, j.Case, i+1, len(together))
		if err := c.add(ctx, &c.result.Measurements, j); err != nil {
			return err
		}
	}
	c.result.Busy = c.monitor.pollOtherProcesses(1) || c.result.Busy
	return nil
}

// sweepChunks runs every sequential case on a chunk before it moves to the next, so that each case
// has the same chunks when the time is up.
func (c *card) sweepChunks(ctx context.Context) error {
	chunks, start := c.plan.Chunks, time.Now()
	if c.plan.Sampled {
		chunks = bandwidth.Spread(chunks)
	}
	for i := range chunks {
		if budget := c.options.SweepBudget; c.plan.Sampled && budget > 0 && i >= minSampledChunks && time.Since(start) >= budget {
			break
		}
		for _, j := range c.jobs(chunks[i:i+1], bandwidth.Sequential) {
			c.progress.report("%s: %s, chunk %d of %d", c.result, j.Case, i+1, len(chunks))
			if err := c.add(ctx, &c.result.Measurements, j); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *card) jobs(chunks []bandwidth.Chunk, modes ...bandwidth.Mode) []job {
	var jobs []job
	for _, k := range c.plan.Cases {
		for run := 1; run <= c.options.Runs && slices.Contains(modes, k.Mode); run++ {
			jobs = append(jobs, job{k, chunks, run})
		}
	}
	return jobs
}

// add measures a job and appends its figures to a list.
func (c *card) add(ctx context.Context, list *[]*bandwidth.Measurement, j job) error {
	measurements, err := c.measure(ctx, j, sampleLimitsOf(c.options))
	if err != nil {
		return err
	}
	*list = append(*list, measurements...)
	c.retryables = append(c.retryables, retryable{&measurements[0].Figure, func(ctx context.Context, e sampleLimits) (bandwidth.Figure, error) {
		again, err := c.measure(ctx, j, e)
		if err != nil {
			return bandwidth.Figure{}, err
		}
		return again[0].Figure, nil
	}})
	return nil
}

// measure fills, times and verifies. The first measurement is of all the job's chunks.
func (c *card) measure(ctx context.Context, j job, e sampleLimits) ([]*bandwidth.Measurement, error) {
	data, err := c.newDataCheck(j.Test, j.chunks, j.run)
	if err != nil {
		return nil, err
	}
	timeIt := c.timeOneStream
	if j.Mode == bandwidth.Concurrent {
		timeIt = c.timeConcurrent
	}
	measurements, err := timeIt(ctx, j, data, e)
	if err != nil {
		return nil, err
	}
	c.monitor.pollClockReasons()
	wrong, err := data.finish()
	measurements[0].FlagIf(wrong, bandwidth.WrongData)
	measurements[0].FlagSize(c.result.Limits())
	return measurements, err
}

func (c *card) timeOneStream(ctx context.Context, j job, data *dataCheck, e sampleLimits) ([]*bandwidth.Measurement, error) {
	l, bytes := &launch{}, bandwidth.TotalSize(j.chunks)
	source := c.scratch.Address.Add(j.chunks[0].Start)
	enqueue := repeated(func() error { return c.stream.Copy(source.Add(bytes/2), source, bytes/2) })
	if j.Test != bandwidth.DriverCopy {
		var err error
		if l, err = c.newLaunch(j.Case, c.shapeOf(j.Case), j.chunks, data.pattern); err != nil {
			return nil, err
		}
		enqueue = l.on(c.stream)
	}
	rate, launches, err := c.sampleStream(ctx, e, c.stream, enqueue, bytes)
	if err != nil {
		return nil, err
	}
	return []*bandwidth.Measurement{c.newMeasurement(j, l, rate, launches)}, nil
}

func (c *card) newMeasurement(j job, l *launch, rate bandwidth.Rate, launches int) *bandwidth.Measurement {
	m := &bandwidth.Measurement{
		Case: j.Case, Chunk: bandwidth.Chunk{Start: j.chunks[0].Start, Size: bandwidth.TotalSize(j.chunks)},
		Chunks: len(j.chunks), Run: j.run, Kernel: l.kernel, Stride: l.stride, Tuned: j.Tuned(),
		Figure: bandwidth.NewFigure(rate, launches, c.result.PeakGBs),
	}
	m.Blocks, m.Threads = l.blocks, l.threads
	return m
}

// summarize puts the measurements in the plan's order, then by address, and counts what they cover.
func (c *card) summarize() {
	place := func(m *bandwidth.Measurement) int {
		return slices.IndexFunc(c.plan.Cases, func(k bandwidth.Case) bool { return k.SameChoices(m.Case) })
	}
	slices.SortStableFunc(c.result.Measurements, func(a, b *bandwidth.Measurement) int {
		return cmp.Or(place(a)-place(b), a.Run-b.Run, b.Chunks-a.Chunks, cmp.Compare(a.Start, b.Start))
	})
	var covered []bandwidth.Chunk
	together := false
	for _, m := range c.result.All() {
		if m.Chunks == 1 {
			covered = append(covered, m.Chunk)
		}
		together = together || m.Chunks > 1
	}
	if together {
		covered = append(covered, c.plan.Together...)
	}
	c.result.CheckedBytes = bandwidth.Covered(covered)
}
