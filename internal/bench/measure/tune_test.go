package measure

import (
	"errors"
	"testing"

	"github.com/gpuci/gpuci/cuda/driver"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// Otherwise two sound cards that were tuned differently could fail each other.
func TestOnlyTunedCasesDependOnTheTuning(t *testing.T) {
	tuned := shape{unroll: 1, streaming: true, threads: 1024}
	c := &card{device: &driver.Device{MaxThreads: 1024}, shapes: map[bandwidth.Test]shape{bandwidth.Read: tuned}}
	for k, want := range map[bandwidth.Case]shape{
		{Test: "read", Mode: "seq", Pool: "auto", Kind: "int4"}:              tuned,
		{Test: "read", Mode: "con", Pool: "auto", Kind: "int4"}:              tuned,
		{Test: "read", Mode: "seq", Pool: "auto", Kind: "int4", Threads: 64}: {unroll: 4, threads: 64},
		{Test: "read", Mode: "dis", Pool: "auto", Kind: "int4"}:              {unroll: 4, threads: 256, resident: true},
		{Test: "read", Mode: "seq", Pool: "auto", Kind: "char"}:              {unroll: 4, threads: 256, resident: true},
		{Test: "rread", Mode: "seq", Pool: "auto", Kind: "int4"}:             {unroll: 4, threads: 256, resident: true},
	} {
		if got := c.shapeOf(k); got != want {
			t.Errorf("%s has the shape %+v, want %+v", k, got, want)
		}
	}
}

func TestSearchFindsTheFastestShape(t *testing.T) {
	c := &card{device: &driver.Device{MaxThreads: 1024}}
	target := shape{unroll: 2, streaming: true, threads: 512, resident: true}
	score := func(right bool) float64 { return map[bool]float64{true: 10}[right] }
	gradual := func(s shape) float64 {
		return 100 + score(s.unroll == 2) + score(s.streaming) + score(s.threads == 512) + score(s.resident)
	}
	for name, test := range map[string]struct {
		rate   func(shape) float64
		inTime bool
		want   shape
		trials int
	}{
		"one axis at a time":   {gradual, false, target, 9},
		"a lone peak, in time": {func(s shape) float64 { return 100 + score(s == target) }, true, target, 64},
		"noise does not choose": {
			func(s shape) float64 { return 100 + score(s != c.firstShape())/100 }, true, c.firstShape(), 64,
		},
	} {
		trials := 0
		rate := func(s shape) (float64, error) { trials++; return test.rate(s), nil }
		got, err := search(c.firstShape(), c.axes(), rate, func() bool { return test.inTime })
		if err != nil || got != test.want || trials != test.trials {
			t.Errorf("%s: got %+v after %d trials, %v", name, got, trials, err)
		}
	}

	trials, lost := 0, errors.New("lost")
	_, err := search(c.firstShape(), c.axes(), func(shape) (float64, error) { trials++; return 0, lost }, func() bool { return true })
	if !errors.Is(err, lost) || trials != 1 {
		t.Errorf("a failing card had %d trials, and gave %v", trials, err)
	}
}
