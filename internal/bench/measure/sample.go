package measure

// This file decides when a figure has been measured enough.
//
// A sample is the time of a few launches in a row, about a millisecond in all. Samples are taken in
// batches of three to six. After each batch, the median rate of all the samples gets a 95% confidence
// interval. The interval's ends are two of the samples themselves, so it assumes no distribution.
// Sampling stops when the interval is at most 2% as wide as the median. It also stops after 120
// samples or when the time budget is spent, and the figure is then flagged as unstable.
//
// For example, a first batch gives 3010, 3020, 3020, 3030, 3040 and, after a disturbance, 2500 GB/s.
// With six samples the interval runs from the lowest to the highest, 2500 to 3040. That is 18% of the
// median, so sampling goes on. The next six all lie between 3010 and 3040. With twelve samples the
// interval runs from the third lowest to the third highest, which leaves the 2500 out. It is now at
// most 1% wide, and sampling stops.

import (
	"cmp"
	"context"
	"time"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// timer times some work.
type timer interface {
	// warmUp launches the work once, and waits for it.
	warmUp() error
	// take returns the seconds of some samples, each of several launches.
	take(samples, launches int) ([]float64, error)
}

// sampleLimits bounds the sampling of one figure.
type sampleLimits struct {
	budget   time.Duration // the minimum number of samples is taken even if it runs out
	launches int           // 0 to choose from the warm-up
}

const (
	minSamples = 3
	maxSamples = 120
	// A sample of sampleTime is long compared with the resolution of events, half a microsecond.
	sampleTime      = time.Millisecond
	maxAutoLaunches = 10
)

func sampleLimitsOf(o *bandwidth.Options) sampleLimits {
	return sampleLimits{budget: o.SampleBudget, launches: o.Launches}
}

// sample warms the work up, then times it until the median is stable or the budget is spent.
// bytes is what one launch moves. expect is told how long a wait for one sample may take.
func (e sampleLimits) sample(ctx context.Context, work timer, bytes int64, expect func(time.Duration)) (rate bandwidth.Rate, launches int, err error) {
	start := time.Now()
	if err := work.warmUp(); err != nil {
		return rate, 0, err
	}
	launchTime := max(time.Since(start), time.Microsecond)
	launches = cmp.Or(e.launches, int(min(sampleTime/launchTime+1, maxAutoLaunches)))
	batch := int(min(max(e.budget/launchTime/time.Duration(launches), minSamples), bandwidth.StableSamples))
	expect(2 * launchTime * time.Duration(launches+1))
	defer expect(0)

	var seconds []float64
	for start = time.Now(); ctx.Err() == nil; {
		more, err := work.take(batch, launches)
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

// sampleStream samples work on one of the card's streams, by the device's clock.
func (c *card) sampleStream(ctx context.Context, e sampleLimits, stream *driver.Stream, enqueue func(launches int) error, bytes int64) (bandwidth.Rate, int, error) {
	return e.sample(ctx, eventTimer{c, stream, enqueue}, bytes, c.context.Expect)
}

type eventTimer struct {
	card    *card
	stream  *driver.Stream
	enqueue func(launches int) error
}

func (t eventTimer) warmUp() error { return cmp.Or(t.enqueue(1), t.stream.Synchronize()) }

// take queues all the samples before it awaits any, so the card does not idle between them. One
// untimed launch goes first. An idle card reaches the first event at once, so the first sample would
// otherwise include the host's delay in queueing its work.
func (t eventTimer) take(samples, launches int) ([]float64, error) {
	events, err := grow(&t.card.events, samples+1, t.card.context.NewEvent)
	if err != nil {
		return nil, err
	}
	queued := 1
	for _, event := range events {
		if err := cmp.Or(t.enqueue(queued), t.stream.Record(event)); err != nil {
			return nil, err
		}
		queued = launches
	}
	seconds := make([]float64, samples)
	for i := range seconds {
		if seconds[i], err = events[i+1].SecondsSince(events[i]); err != nil {
			return nil, err
		}
	}
	return seconds, nil
}

// repeated returns a function that takes a step any number of times, and stops at an error.
func repeated(step func() error) func(n int) error {
	return func(n int) error {
		for range n {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}
