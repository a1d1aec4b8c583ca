package wrapper

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu"
)

// ctestAllocation returns the IDs of the "gpus" resources that CTest has given this test, each once.
// A group's variable reads like "id:0,slots:512;id:1,slots:512".
func ctestAllocation() []string {
	groups, _ := strconv.Atoi(os.Getenv("CTEST_RESOURCE_GROUP_COUNT"))
	var ids []string
	for group := range min(groups, len(os.Environ())) {
		for field := range strings.FieldsFuncSeq(os.Getenv(fmt.Sprintf("CTEST_RESOURCE_GROUP_%d_GPUS", group)), func(r rune) bool {
			return r == ',' || r == ';'
		}) {
			if id, ok := strings.CutPrefix(field, "id:"); ok && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// allocatedCards maps IDs, which are positions among the job's cards, to cards. CTest may put two
// groups on one card, so it adds others if that leaves fewer than the test needs. If CTest chose a
// card that cannot be used, it returns nil, which lets the test have any of the others.
func allocatedCards(ids []string, job []*gpu.Device, needed int) ([]*gpu.Device, error) {
	var cards []*gpu.Device
	for _, id := range ids {
		position, err := strconv.Atoi(id)
		if err != nil || position < 0 || position >= len(job) {
			return nil, fmt.Errorf("CTest allocated the GPU with id %q, but the job has %d, numbered from 0: "+
				"write the resource spec file again with gpuci rules resources", id, len(job))
		}
		cards = append(cards, job[position])
	}
	if slices.Contains(cards, nil) {
		return nil, nil
	}
	for _, card := range job {
		if card != nil && len(cards) < needed && !slices.Contains(cards, card) {
			cards = append(cards, card)
		}
	}
	return cards, nil
}
