// Package platform is the commands' way into the code that loads CUDA, which needs cgo and Linux.
// On other systems its functions say so, and the commands still build.
package platform

import (
	"context"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// Measure runs the bench. See measure.Run.
func Measure(ctx context.Context, options bandwidth.Options) (*bandwidth.Report, error) {
	return run(ctx, options)
}

// DryRun plans a run for a card with the given memory and limits. See measure.DryRun.
func DryRun(options bandwidth.Options, memory int64, limits bandwidth.Limits) (*bandwidth.Plan, error) {
	return dryRun(options, memory, limits)
}

// StartCUDA starts CUDA as a job would, and returns the UUIDs of the cards that it shows. It creates
// no context. Where CUDA cannot be loaded by design, it returns nil and no error.
func StartCUDA() ([]string, error) { return startCUDA() }
