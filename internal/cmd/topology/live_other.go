//go:build !linux || !cgo

package topology

import (
	"errors"

	"github.com/gpuci/gpuci/internal/gpu/links"
)

func liveLinks() (matrix *links.Matrix, visible []int, err error) {
	return nil, nil, errors.New("this build cannot load NVML; --topo reads saved output of nvidia-smi instead")
}
