package measure

import (
	"cmp"
	"context"
	"time"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// lane is one chunk of a concurrent job.
type lane struct {
	launch     *launch
	stream     *driver.Stream
	start, end *driver.Event
	seconds    []float64 // by the device's clock
}

// timeConcurrent runs a kernel for each chunk, dealt out to the streams. It returns the total, and
// then each chunk's own figure. The total is all the bytes over the host's time for all of them:
// a sum of the chunks' rates would count chunks that never ran together.
func (c *card) timeConcurrent(ctx context.Context, j job, data *dataCheck, e sampleLimits) ([]*bandwidth.Measurement, error) {
	lanes, err := c.newLanes(j, data)
	if err != nil {
		return nil, err
	}
	rate, launches, err := e.sample(ctx, hostTimer{c.context, lanes}, bandwidth.TotalSize(j.chunks), c.context.Expect)
	if err != nil {
		return nil, err
	}
	total := c.newMeasurement(j, lanes[0].launch, rate, launches)
	total.FlagIf(true, bandwidth.HostClock)
	measurements := []*bandwidth.Measurement{total}
	for i := 0; i < len(lanes) && len(lanes) > 1; i++ {
		rate, err := bandwidth.NewRate(j.chunks[i].Size*int64(launches), lanes[i].seconds)
		if err != nil {
			return nil, err
		}
		m := c.newMeasurement(job{j.Case, j.chunks[i : i+1], j.run}, lanes[i].launch, rate, launches)
		m.FlagIf(true, bandwidth.Contended)
		measurements = append(measurements, m)
	}
	return measurements, nil
}

func (c *card) newLanes(j job, data *dataCheck) ([]*lane, error) {
	streams, streamsErr := grow(&c.pool, min(c.options.Streams, len(j.chunks)), c.context.NewStream)
	events, eventsErr := grow(&c.events, 2*len(j.chunks), c.context.NewEvent)
	if err := cmp.Or(streamsErr, eventsErr); err != nil {
		return nil, err
	}
	lanes := make([]*lane, len(j.chunks))
	for i := range lanes {
		l, err := c.newLaunch(j.Case, c.shapeOf(j.Case), j.chunks[i:i+1], data.pattern)
		if err != nil {
			return nil, err
		}
		lanes[i] = &lane{launch: l, stream: streams[i%len(streams)], start: events[2*i], end: events[2*i+1]}
	}
	return lanes, nil
}

// hostTimer times from the first launch until every stream is idle.
type hostTimer struct {
	context *driver.Context
	lanes   []*lane
}

// warmUp waits for one chunk's kernel at a time. Waiting for all of them could outlast the watchdog,
// which does not yet know how long a launch takes.
func (t hostTimer) warmUp() error {
	err := t.enqueue(1)
	for _, l := range t.lanes {
		err = cmp.Or(err, l.end.Synchronize())
	}
	return err
}

func (t hostTimer) take(samples, launches int) ([]float64, error) {
	seconds := make([]float64, samples)
	for i := range seconds {
		start := time.Now()
		if err := cmp.Or(t.enqueue(launches), t.context.Synchronize()); err != nil {
			return nil, err
		}
		seconds[i] = time.Since(start).Seconds()
		for _, l := range t.lanes {
			own, err := l.end.SecondsSince(l.start)
			if err != nil {
				return nil, err
			}
			l.seconds = append(l.seconds, own)
		}
	}
	return seconds, nil
}

func (t hostTimer) enqueue(launches int) error {
	for _, l := range t.lanes {
		if err := cmp.Or(l.stream.Record(l.start), l.launch.on(l.stream)(launches), l.stream.Record(l.end)); err != nil {
			return err
		}
	}
	return nil
}
