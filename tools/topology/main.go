// Command gpuci-topology finds a distributed job's mistakes before it takes the GPUs.
package main

import (
	"os"

	"github.com/gpuci/gpuci/internal/cmd/topology"
)

func main() {
	os.Exit(topology.Main(os.Args[1:]))
}
