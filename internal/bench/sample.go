package bench

import (
	"context"
	"time"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/bandwidth"
)

// timer takes samples of some work, each of several launches, and returns their seconds.
type timer func(samples, launches int) ([]float64, error)

// effort bounds the sampling of one figure.
type effort struct {
	budget   time.Duration // the fewest samples are taken whatever it is
	launches int           // 0 to choose from the warm-up
}

const (
	minSamples = 3
	maxSamples = 120
	// A sample of sampleTime is long beside the resolution of events, half a microsecond.
	sampleTime      = time.Millisecond
	maxAutoLaunches = 10
)

func (o *Options) effort() effort { return effort{budget: o.SampleBudget, launches: o.Launches} }

// sample warms the work up, then times it until the median is stable or the budget is spent.
// bytes is what one launch moves.
func (e effort) sample(ctx context.Context, take timer, bytes int64) (rate bandwidth.Rate, launches int, err error) {
	start := time.Now()
	if _, err := take(1, 1); err != nil {
		return rate, 0, err
	}
	launchTime := max(time.Since(start), time.Microsecond)
	if launches = e.launches; launches == 0 {
		launches = int(min(sampleTime/launchTime+1, maxAutoLaunches))
	}
	batch := int(min(max(e.budget/launchTime/time.Duration(launches), minSamples), bandwidth.StableSamples))

	var seconds []float64
	for start = time.Now(); ctx.Err() == nil; {
		more, err := take(batch, launches)
		if err != nil {
			return rate, 0, err
		}
		seconds = append(seconds, more...)
		rate, err = bandwidth.NewRate(bytes*int64(launches), seconds)
		if err != nil || rate.Stable() || len(seconds) >= maxSamples || time.Since(start) >= e.budget {
			return rate, launches, err
		}
	}
	return rate, 0, ctx.Err()
}

// eventTimer times work on a stream by the device's clock. All of a batch is queued before any of
// it is awaited, so the card does not idle between samples.
func (c *card) eventTimer(stream *driver.Stream, enqueue func(launches int) error) timer {
	return func(samples, launches int) ([]float64, error) {
		events, err := grow(&c.events, samples+1, c.context.NewEvent)
		if err != nil {
			return nil, err
		}
		for i, event := range events {
			if err = stream.Record(event); err == nil && i < samples {
				err = enqueue(launches)
			}
			if err != nil {
				return nil, err
			}
		}
		seconds := make([]float64, samples)
		for i := range seconds {
			if seconds[i], err = events[i+1].SecondsSince(events[i]); err != nil {
				return nil, err
			}
		}
		return seconds, nil
	}
}

// times returns a function that takes a step any number of times, and stops at an error.
func times(step func() error) func(n int) error {
	return func(n int) error {
		for range n {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}

// repeat is the way to measure a figure again.
type repeat struct {
	figure  *bandwidth.Figure
	measure func(context.Context, effort) (bandwidth.Figure, error)
}

func (c *card) hasDoubts() bool {
	for _, r := range c.repeats {
		if r.figure.Doubtful() {
			return true
		}
	}
	return false
}

// resolveDoubts measures each doubtful figure once more, with more time for a narrower interval.
func (c *card) resolveDoubts(ctx context.Context) error {
	longer := c.options.effort()
	longer.budget *= 4
	for _, r := range c.repeats {
		if !r.figure.Doubtful() {
			continue
		}
		c.progress.report("%s: measuring figures that are near their floor again", c.result)
		later, err := r.measure(ctx, longer)
		if err != nil {
			return err
		}
		r.figure.Supersede(later)
	}
	return nil
}
