package kernels

import "fmt"

// Kernel picks one of the kernels that cuda/bandwidth/launch.h lists.
type Kernel struct {
	Operation string // read, write or copy, or their strided forms rread, rwrite and rcopy
	Width     int    // bytes in an element: 1, 4, 8 or 16
	Unroll    int    // accesses that a thread keeps in flight
	Streaming bool   // the cache policy for data that is touched once
}

// DefaultUnroll is the unrolling that every kernel has. Only the contiguous 16-byte kernels have
// the other Unrolls, and the streaming policy.
const DefaultUnroll = 4

// Unrolls are the unrollings of the contiguous 16-byte kernels.
var Unrolls = []int{1, 2, 4, 8}

// The kernels that prepare and check memory. They take 16-byte elements, DefaultUnroll at a time.
const (
	Fill   = "bandwidth_fill"
	Verify = "bandwidth_verify"
)

// Name returns the kernel's symbol.
func (k Kernel) Name() string {
	name := fmt.Sprintf("bandwidth_%s_%d_x%d", k.Operation, k.Width, k.Unroll)
	if k.Streaming {
		name += "_stream"
	}
	return name
}

// Tiles returns the grid in which each block of a contiguous kernel handles a single batch.
func Tiles(elements int64, threads, unroll int) int {
	const maxGrid = 1<<31 - 1
	tile := int64(threads * unroll)
	return int(min(max(1, (elements+tile-1)/tile), maxGrid))
}
