package platform

import "github.com/gpuci/gpuci/internal/bench/measure"

var (
	run       = measure.Run
	dryRun    = measure.DryRun
	startCUDA = measure.VisibleUUIDs
)
