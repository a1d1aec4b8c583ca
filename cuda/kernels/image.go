// Package kernels is the Go side of the bandwidth kernels in cuda/bandwidth: their compiled image,
// their names, and the layout of their argument. It calls no driver.
package kernels

import (
	"embed"
	"errors"
)

//go:embed bandwidth.fatbin*
var files embed.FS

// ErrNotBuilt is the error of a binary that was built without nvcc.
var ErrNotBuilt = errors.New("this binary has no GPU kernels, because `go build` does not run nvcc: " +
	"use a release, or `tools/bazel build //tools/bench`")

// Image returns the fatbin.
func Image() ([]byte, error) {
	image, err := files.ReadFile("bandwidth.fatbin")
	if err != nil {
		return nil, ErrNotBuilt
	}
	return image, nil
}
