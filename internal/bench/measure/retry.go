package measure

import (
	"context"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// retryable pairs a figure with the function that measures it again.
type retryable struct {
	figure  *bandwidth.Figure
	measure func(context.Context, sampleLimits) (bandwidth.Figure, error)
}

func (c *card) needsRetry() bool {
	for _, r := range c.retryables {
		if r.figure.Doubtful() {
			return true
		}
	}
	return false
}

// retry measures each doubtful figure once more, with more time for a narrower interval.
func (c *card) retry(ctx context.Context) error {
	longer := sampleLimitsOf(c.options)
	longer.budget *= 4
	for _, r := range c.retryables {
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
