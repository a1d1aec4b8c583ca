package bandwidth

import (
	"errors"
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

// Rate summarises the samples of one measurement, in GB/s.
type Rate struct {
	Median float64 `json:"median"`
	// Low and High hold the true median with probability Confidence, whatever the distribution.
	// That is at least 0.95 from six samples on.
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	Confidence float64 `json:"confidence"`
	Samples    int     `json:"samples"`
}

// StableSamples is the fewest samples that give a 95% interval.
const StableSamples = 6

// stableWidth is the widest interval, relative to the median, that ends the sampling.
const stableWidth = 0.02

// NewRate summarises samples that each moved the same number of bytes.
func NewRate(bytes int64, seconds []float64) (Rate, error) {
	if len(seconds) == 0 || slices.ContainsFunc(seconds, func(s float64) bool { return !(s > 0) || math.IsInf(s, 0) }) {
		return Rate{}, errors.New("the timer gave no usable time")
	}
	rates := make([]float64, len(seconds))
	for i, s := range seconds {
		rates[i] = float64(bytes) / s / 1e9
	}
	summary := benchmath.AssumeNothing.Summary(benchmath.NewSample(rates, &benchmath.DefaultThresholds), 0.95)
	if len(rates) < StableSamples {
		summary.Lo, summary.Hi = slices.Min(rates), slices.Max(rates)
		summary.Confidence = 1 - math.Pow(0.5, float64(len(rates)-1))
	}
	return Rate{
		Median: rounded(summary.Center), Low: rounded(summary.Lo), High: rounded(summary.Hi),
		Confidence: rounded(summary.Confidence), Samples: len(rates),
	}, nil
}

// Stable reports whether more samples would hardly move the median.
func (r Rate) Stable() bool {
	return r.Samples >= StableSamples && r.High-r.Low <= stableWidth*r.Median
}

// PercentOf returns the median as a percentage of a peak, or 0 if that is unknown.
func (r Rate) PercentOf(peak float64) float64 {
	if peak <= 0 {
		return 0
	}
	return rounded(100 * r.Median / peak)
}

// rounded keeps six significant digits, which is all that the device's timer has.
func rounded(value float64) float64 {
	if value <= 0 {
		return 0
	}
	scale := math.Pow(10, 5-math.Floor(math.Log10(value)))
	return math.Round(value*scale) / scale
}

// Median returns the middle of some values, or 0 for none.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
