package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/document"
)

func checkBench(ctx context.Context, s *session) {
	// The first run gets only part of the time, so that the second still runs after a hang.
	first, cancel := withShare(ctx, 0.65)
	defer cancel()
	args := strings.Fields("gpuci-bench --tuning --extra" + pick(s, "", " --sample-budget 1ms --sweep-budget 1ms --link-size 4MiB"))
	r := s.run(first, append(args, "-o", s.output("bench.json"), "-o", s.output("bench.html"))...)
	s.benchSucceeded(r)
	var report bandwidth.Report
	if _, err := document.ReadJSON(s.output("bench.json"), &report); err == nil || r.ok() && s.noError(err) {
		s.compareWithDriver(&report)
	}
	s.code(r.stdout)

	// The default run uses a few of the kernels. This one has each move and verify data.
	chunks := pick(s, "0:4MiB 4MiB:5MiB", "0:64KiB 64KiB:68KiB")
	args = strings.Fields("gpuci-bench -a " + chunks + " -t all -m all -k all -b auto ab -l 1 --sample-budget 1ms --links none")
	r = s.run(ctx, append([]string{s.firstCard().only()}, args...)...)
	s.benchSucceeded(r)
	s.paragraph("Every test, mode and element kind on two small chunks (the table is in %s): %s", LogFile, lastLines(r.stdout, 1))
}

// benchSucceeded records a failed bench as a problem, quoting the findings and verdict that end its output.
func (s *session) benchSucceeded(r *result) {
	if r.err == nil && !r.ok() && r.stdout != "" {
		findings := r.stdout[strings.LastIndex(strings.TrimSpace(r.stdout), "\n\n")+1:]
		s.fail("%s", strings.ReplaceAll(lastLines(findings, 4), "\n", "; "))
		return
	}
	s.succeeded(r)
}

func (s *session) compareWithDriver(report *bandwidth.Report) {
	rows := [][]string{{"Card", "Copy, GB/s", "Driver's copy, GB/s", "Ratio", "Read, GB/s", "Read, % of rated peak"}}
	s.headline = string(report.Verdict)
	for _, card := range report.Cards {
		figure := func(test bandwidth.Test) (f bandwidth.Figure) {
			if i := slices.IndexFunc(card.Reference, func(m *bandwidth.Measurement) bool { return m.Test == test }); i >= 0 {
				f = card.Reference[i].Figure
			}
			return f
		}
		own, driver, read := figure(bandwidth.Copy).Rate.Median, figure(bandwidth.DriverCopy).Rate.Median, figure(bandwidth.Read)
		if own == 0 || driver == 0 || read.Rate.Median == 0 {
			s.markIncomplete("%s was not measured beside the driver's copy", card)
			continue
		}
		if len(rows) == 1 {
			s.headline += fmt.Sprintf("; copy at %.3f of the driver's, read at %.1f%% of peak", own/driver, read.PercentOfPeak)
		}
		rows = append(rows, []string{
			card.String(), fmt.Sprintf("%.1f", own), fmt.Sprintf("%.1f", driver), fmt.Sprintf("%.3f", own/driver),
			fmt.Sprintf("%.1f", read.Rate.Median), fmt.Sprintf("%.1f", read.PercentOfPeak),
		})
	}
	s.table(rows)
}

// withShare returns a context for a part of the time that a step has left.
func withShare(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Duration(share*float64(time.Until(deadline))))
}
