// Package python holds the source of the pytest plugin, so that `gpuci test --pytest` needs no wheel.
package python

import "embed"

// Plugin has the Python package, in the folder gpuci.
//
//go:embed gpuci/*.py
var Plugin embed.FS
