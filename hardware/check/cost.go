package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

// The ways to start a test, the unwrapped one first.
var launchers = []struct{ name, prefix string }{
	{"unwrapped", ""},
	{"cpu", "gpuci-wrapper --group cpu --"},
	{"shared", "gpuci-wrapper --memory 2GiB --"},
	{"exclusive", "gpuci-wrapper --group exclusive --"},
}

func checkCost(ctx context.Context, s *session) {
	// Allocation takes the driver's lock, as sampling does, so it shows what sampling costs a test.
	churn := pick(s, 200, 10)
	tests := []struct {
		name, steps string
		rounds      int
		usesGPU     bool
	}{
		{"does nothing", "exit=0", pick(s, 15, 1), false},
		{"makes a context", "context", pick(s, 5, 1), true},
		{fmt.Sprintf("allocates and frees %d times", churn), strings.Repeat("alloc=2MiB free ", churn), pick(s, 3, 1), true},
	}
	s.paragraph("Wall time from start to exit, in ms. The ways of running a test take turns.")
	rows := [][]string{{"The test", "Group", "Runs", "Median", "Least", "Most", "Added to the median"}}
	for i, test := range tests {
		times := s.timeLaunchers(ctx, strings.Fields(test.steps), test.rounds, test.usesGPU)
		bare := times[launchers[0].name]
		for _, launcher := range launchers {
			taken := times[launcher.name]
			if len(taken) == 0 || len(bare) == 0 {
				continue
			}
			added := bandwidth.Median(taken) - bandwidth.Median(bare)
			rows = append(rows, []string{
				test.name, launcher.name, fmt.Sprint(len(taken)), fmt.Sprintf("%.1f", bandwidth.Median(taken)),
				fmt.Sprintf("%.1f", slices.Min(taken)), fmt.Sprintf("%.1f", slices.Max(taken)), fmt.Sprintf("%+.1f", added),
			})
			if i == 0 && launcher.name == "shared" {
				s.headline = fmt.Sprintf("%.1f ms for an empty shared test", added)
			}
		}
	}
	s.table(rows)
}

// timeLaunchers returns each launcher's milliseconds. One that fails is not tried again.
func (s *session) timeLaunchers(ctx context.Context, steps []string, rounds int, usesGPU bool) map[string][]float64 {
	times := map[string][]float64{}
	for round := range rounds {
		for _, launcher := range launchers {
			if len(times[launcher.name]) < round || usesGPU && launcher.name == "cpu" {
				continue
			}
			r := s.quick(ctx, slices.Concat([]string{s.firstCard().only()}, strings.Fields(launcher.prefix), []string{"workload"}, steps)...)
			if s.succeeded(r) {
				times[launcher.name] = append(times[launcher.name], r.took.Seconds()*1e3)
			}
		}
	}
	return times
}
