package measure

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// scripted is work whose launches take the given times, the last one over and over. The first is
// the warm-up's. It runs on synctest's clock.
type scripted struct{ repeated []time.Duration }

func (s *scripted) next(launches int) float64 {
	spent := s.repeated[0] * time.Duration(launches)
	if len(s.repeated) > 1 {
		s.repeated = s.repeated[1:]
	}
	time.Sleep(spent)
	return spent.Seconds()
}

func (s *scripted) warmUp() error { s.next(1); return nil }

func (s *scripted) take(samples, launches int) (seconds []float64, err error) {
	for range samples {
		seconds = append(seconds, s.next(launches))
	}
	return seconds, nil
}

func TestSamplingEndsWhenStableOrOutOfTime(t *testing.T) {
	const us, ms = time.Microsecond, time.Millisecond
	noisy := slices.Repeat([]time.Duration{2 * ms, 4 * ms}, maxSamples)
	for name, c := range map[string]struct {
		sampleLimits      sampleLimits
		repeated          []time.Duration
		samples, launches int
		median            float64 // of a megabyte a launch
	}{
		"a cold start is not timed": {sampleLimits{budget: time.Second}, []time.Duration{50 * ms, 2 * ms}, 6, 1, 0.5},
		"short launches are joined": {sampleLimits{budget: time.Second}, []time.Duration{400 * us}, 6, 3, 2.5},
		"launches as asked":         {sampleLimits{budget: time.Second, launches: 20}, []time.Duration{ms}, 6, 20, 1},
		"a hiccup is outvoted":      {sampleLimits{budget: time.Second}, []time.Duration{2 * ms, 9 * ms, 2 * ms}, 12, 1, 0.5},
		"noise uses the budget":     {sampleLimits{budget: 30 * ms}, noisy, 12, 1, 0.375},
		"and no more samples":       {sampleLimits{budget: time.Hour}, noisy, maxSamples, 1, 0.375},
		"slow work gets the fewest": {sampleLimits{budget: 30 * ms}, []time.Duration{time.Second}, 3, 1, 0.001},
	} {
		synctest.Test(t, func(t *testing.T) {
			rate, launches, err := c.sampleLimits.sample(t.Context(), &scripted{c.repeated}, 1e6, func(time.Duration) {})
			if err != nil || rate.Samples != c.samples || launches != c.launches || rate.Median != c.median {
				t.Errorf("%s: got %+v of %d launches, %v", name, rate, launches, err)
			}
		})
	}
}

func TestTheWatchdogIsToldOfLongSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []time.Duration
		_, _, err := sampleLimits{launches: 100}.sample(t.Context(), &scripted{[]time.Duration{time.Second}}, 1, func(d time.Duration) { told = append(told, d) })
		if err != nil || len(told) != 2 || told[0] < 101*time.Second || told[1] != 0 {
			t.Errorf("it was told %v: %v", told, err)
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnUntimedLaunchLeadsTheSamples(t *testing.T) {
	testenv.Inside(t, func(*testenv.Machine) {
		c := &card{context: must(must(must(driver.Open(time.Minute)).Device(0)).Open())}
		stream, buffer := must(c.context.NewStream()), must(c.context.Allocate(1<<20))
		launched := 0
		enqueue := repeated(func() error { launched++; return stream.Zero(buffer.Address, buffer.Size) })
		seconds := must(eventTimer{c, stream, enqueue}.take(2, 3))
		if launched != 7 || len(seconds) != 2 || seconds[0] != seconds[1] {
			t.Errorf("%d launches gave %v", launched, seconds)
		}
	})
}

func TestAnInterruptedSamplingGivesNoRate(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := (sampleLimits{}).sample(ctx, &scripted{[]time.Duration{1}}, 1, func(time.Duration) {}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
