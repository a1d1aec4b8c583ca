package ruler

import (
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/internal/gpu"
)

// detectCards returns the usable MiB of each of the job's cards.
func detectCards() ([]int64, error) {
	driver, err := gpu.Open()
	if err != nil {
		return nil, err
	}
	cards, err := driver.JobCards()
	if err != nil {
		return nil, err
	}
	if len(cards) == 0 {
		return nil, errors.New("this job has no cards")
	}
	sizes := make([]int64, len(cards))
	for i, card := range cards {
		if sizes[i] = card.CapacityMiB; sizes[i] == 0 {
			return nil, fmt.Errorf("%v does not report its memory: give it with --cards", card)
		}
	}
	return sizes, nil
}
