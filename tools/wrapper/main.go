// Command gpuci-wrapper runs a test on a GPU that has room for it, and measures it.
package main

import (
	"os"

	"github.com/gpuci/gpuci/internal/cmd/wrapper"
)

func main() {
	os.Exit(wrapper.Main(os.Args[1:]))
}
