// Command gpuci-runner runs a CTest, pytest or command-file suite on shared GPUs. See docs/checked-in-rules.md.
package main

import (
	"os"

	"github.com/gpuci/gpuci/internal/cmd/runner"
)

func main() {
	os.Exit(runner.Main(os.Args[1:]))
}
