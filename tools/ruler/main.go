// Command gpuci-ruler turns a GPU profile into rules for Bazel, CTest, Paddle's scripts or gpuci's
// own wrapper and runner.
package main

import (
	"os"

	"github.com/gpuci/gpuci/internal/cmd/ruler"
)

func main() {
	os.Exit(ruler.Main(os.Args[1:]))
}
