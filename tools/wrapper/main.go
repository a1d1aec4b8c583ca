// Command gpuci-wrapper runs a test on a GPU that has room for it, and measures it.
package main

import (
	"os"

	"github.com/gpuci/gpuci/internal/wrap"
)

func main() {
	os.Exit(wrap.Main(os.Args[1:]))
}
