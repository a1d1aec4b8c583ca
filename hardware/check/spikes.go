package check

import (
	"context"
	"fmt"
	"time"
)

// spikeMiB is more than any context, so a peak that large shows that the spike was seen.
const spikeMiB = 1024

func checkSpikes(ctx context.Context, s *session) {
	const ms = time.Millisecond
	// The first is what the profiler promises to see. The short form may run on a crowded machine.
	lengths := pick(s, []time.Duration{20 * ms, 5 * ms, 2 * ms, 1 * ms, 0}, []time.Duration{500 * ms, 0})
	runs := pick(s, 5, 1)
	s.paragraph("A test allocates %d MiB, holds it for a time and frees it. The allocation and the freeing add their own time.", spikeMiB)
	rows := [][]string{{"Held for, ms", "Runs that saw it", "Peaks, MiB"}}
	always := true
	for i, length := range lengths {
		line := fmt.Sprintf("spike\tworkload context hold=50ms alloc=%dMiB hold=%dms free hold=50ms", spikeMiB, length.Milliseconds())
		test, measured := s.profileWorkloads(ctx, fmt.Sprint("spike-", i), []string{line}, runs, s.firstCard().only()).Tests["spike"]
		var peaks []int64
		seen := 0
		for _, run := range test.Runs {
			if run.PeakMiB != nil {
				if peaks = append(peaks, *run.PeakMiB); *run.PeakMiB >= spikeMiB {
					seen++
				}
			}
		}
		if always = always && seen >= runs; always {
			s.headline = fmt.Sprintf("every run saw a spike of %d ms", length.Milliseconds())
		}
		if !measured {
			continue
		}
		rows = append(rows, []string{fmt.Sprint(length.Milliseconds()), fmt.Sprintf("%d of %d", seen, runs), fmt.Sprint(peaks)})
		if i == 0 && !always {
			s.fail("a spike of %d ms was seen in %d of %d runs", length.Milliseconds(), seen, runs)
		}
	}
	s.table(rows)
}
