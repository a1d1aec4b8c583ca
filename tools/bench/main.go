// Command gpuci-bench checks that a machine's GPU memory and links are as fast as they should be,
// and return the right data.
package main

import (
	"os"

	"github.com/gpuci/gpuci/internal/cmd/bench"
)

func main() {
	os.Exit(bench.Main(os.Args[1:]))
}
