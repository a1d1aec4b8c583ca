// Command gpuci runs GPU test suites on shared cards, and checks machines and distributed jobs.
package main

import (
	"os"

	"github.com/gpuci/gpuci/internal/cmd/gpuci"
)

func main() {
	os.Exit(gpuci.Main(os.Args))
}
