package topology

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/links"
)

// liveLinks reads all this machine's cards. It also returns those that
// CUDA_VISIBLE_DEVICES shows, which is nil if it is not set.
func liveLinks() (matrix *links.Matrix, visible []int, err error) {
	driver, err := gpu.Open()
	if err != nil {
		return nil, nil, fmt.Errorf("%w; --topo reads saved output of nvidia-smi instead", err)
	}
	cards, err := driver.Cards()
	if err != nil {
		return nil, nil, err
	}
	if len(cards) == 0 {
		return nil, nil, errors.New("the driver shows no GPU")
	}
	if mask, set := os.LookupEnv(gpu.MaskVariable); set {
		visible = []int{}
		for _, card := range gpu.Visible(cards, mask) {
			visible = append(visible, slices.Index(cards, card))
		}
	}
	matrix, err = gpu.Links(cards)
	return matrix, visible, err
}
