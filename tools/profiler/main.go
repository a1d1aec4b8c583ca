// Command gpuci-profiler measures how much of the GPUs each test of a suite uses, and keeps that
// profile current.
package main

import (
	"os"

	"github.com/gpuci/gpuci/internal/cmd/profiler"
)

func main() {
	os.Exit(profiler.Main(os.Args[1:]))
}
