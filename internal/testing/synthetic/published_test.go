package synthetic

import (
	"math"
	"strings"
	"testing"
)

func TestPublishedSuitesHaveTheirPublishedTotals(t *testing.T) {
	for _, c := range []struct {
		Workload
		tests   int
		seconds float64
	}{{Serving(1), 236, 8759}, {Large(1), 31, 4682}, {Library(1), 799, 70669 + 5*799}} {
		total := 0.0
		for _, test := range c.Tests {
			total += test.Seconds
		}
		if len(c.Tests) != c.tests || math.Abs(total-c.seconds) > 1 {
			t.Errorf("%s has %d tests of %.0f s, want %d of %.0f s", c.Name, len(c.Tests), total, c.tests, c.seconds)
		}
	}
}

func TestStepsFollowThePhases(t *testing.T) {
	for want, test := range map[string]Test{
		"hold=2000ms":              {Seconds: 2, StartupSeconds: 1},
		"alloc=900MiB hold=2000ms": {Seconds: 2, PeakMiB: 1000},
		"hold=1000ms alloc=300MiB busy=20ms hold=3480ms busy=20ms hold=3480ms alloc=600MiB hold=2000ms": {
			Seconds: 10, PeakMiB: 1000, StartupSeconds: 1, LoadMiB: 400, PeakSeconds: 2, BusySeconds: 0.04,
		},
	} {
		if got := strings.Join(test.Steps(100), " "); got != want {
			t.Errorf("%+v: %s, want %s", test, got, want)
		}
	}
}

func TestBoundCountsTheDriversDelays(t *testing.T) {
	w := Workload{Tests: []Test{{Seconds: 1, PeakMiB: 600}, {Seconds: 1, PeakMiB: 600}, {Seconds: 1}}, CardMiB: 1000, Jobs: 8}
	// The two large tests cannot overlap, and the second waits until the first one's memory is free.
	if got := w.Bound(0.5, 0.25); got != 3.25 {
		t.Errorf("the bound is %v s, want 3.25 s", got)
	}
}
