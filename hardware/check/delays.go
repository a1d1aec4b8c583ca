package check

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// delays is the output of the delays program. Each list holds a time in ms for each process.
type delays struct {
	NVMLStart []float64 `json:"nvml_start_ms"`
	CUDAStart []float64 `json:"cuda_start_ms"`
	Context   []float64 `json:"context_ms"`
	List      []float64 `json:"list_ms"`
	// Free has one time for all the processes. It and ContextsMiB are missing on an integrated GPU.
	Free        []float64 `json:"free_ms"`
	ContextsMiB int64     `json:"contexts_mib"`
}

// checkDelays measures the four delays that the simulated driver models. No figure is a failure.
func checkDelays(ctx context.Context, s *session) {
	card := s.firstCard()
	s.paragraph("Processes go through each stage together on one card. Times are in ms: the median, and the longest in brackets. " +
		"The last column runs from the last exit until the card's memory is free.")
	rows := [][]string{{"Processes", "Start NVML", "Start CUDA", "Create a context", "Read the process list", "Memory is freed"}}
	defer func() { s.table(rows) }()
	contextMiB := int64(largestContextMiB)
	for _, wanted := range []int64{1, 8, 32} {
		count := wanted
		if card.CapacityMiB > 0 {
			count = min(wanted, max(1, card.CapacityMiB*9/10/contextMiB))
		}
		if count < wanted {
			s.paragraph("The card has room for %d contexts of %d MiB, and not for %d.", count, contextMiB, wanted)
		}
		r := s.run(ctx, card.only(), "delays", card.UUID, fmt.Sprint(count))
		var d delays
		if !s.succeeded(r) || !s.noError(json.Unmarshal([]byte(r.stdout), &d)) {
			return
		}
		rows = append(rows, []string{fmt.Sprint(count), spread(d.NVMLStart), spread(d.CUDAStart), spread(d.Context), spread(d.List), spread(d.Free)})
		if wanted == 1 {
			s.headline = "simulate it with GPUCI_SIM_TIMING=" + d.setting()
			if d.ContextsMiB > 0 {
				contextMiB = d.ContextsMiB
			}
		}
	}
}

func spread(times []float64) string {
	switch len(times) {
	case 0:
		return "unknown"
	case 1:
		return fmt.Sprintf("%.1f", times[0])
	}
	return fmt.Sprintf("%.1f (%.1f)", bandwidth.Median(times), slices.Max(times))
}

// setting describes one process's delays to the simulated driver, which has one time for both starts.
func (d *delays) setting() string {
	text := fmt.Sprintf("start=%.0fms,list=%.1fms,context=%.0fms", max(d.NVMLStart[0], d.CUDAStart[0]), d.List[0], d.Context[0])
	if len(d.Free) > 0 {
		text += fmt.Sprintf(",free=%.0fms", d.Free[0])
	}
	return text
}
