package profiler

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

// Orders are the ways to sort Show's table. Figures sort largest first.
var Orders = map[string]func(a, b profile.Test) int{
	"name": func(_, _ profile.Test) int { return 0 },
	"time": func(a, b profile.Test) int { return cmp.Compare(b.Seconds, a.Seconds) },
	"memory": func(a, b profile.Test) int {
		unknown := new(int64(-1))
		return cmp.Compare(*cmp.Or(b.PeakMiB, unknown), *cmp.Or(a.PeakMiB, unknown))
	},
}

// Show prints a profile as a table, and then where it was measured.
func Show(out io.Writer, p *profile.Profile, order func(a, b profile.Test) int) error {
	names := p.Names()
	slices.SortStableFunc(names, func(a, b string) int { return order(p.Tests[a], p.Tests[b]) })
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(table, "PEAK MiB\tCARDS\tGPU % MEAN/PEAK\tMEM % MEAN/PEAK\tSECONDS\tCPU SECONDS\tHOST MiB\tRUNS\t  TEST")
	for _, name := range names {
		_, _ = fmt.Fprintf(table, "%s\t  %s%s\n", figures(p.Tests[name]), phrase.Printable(name), remark(p.Tests[name]))
	}
	_ = table.Flush()
	_, err := io.WriteString(out, text.String()+"\n"+Machines(p))
	return err
}

func figures(t profile.Test) string {
	peak, gpu, memory := "?", "-", "-"
	if mib, known := t.Peak(); known {
		peak = strconv.FormatInt(mib, 10)
	}
	if u := t.Utilization; u != nil {
		gpu, memory = fmt.Sprintf("%d/%d", u.GPUMean, u.GPUPeak), fmt.Sprintf("%d/%d", u.MemoryMean, u.MemoryPeak)
	}
	return fmt.Sprintf("%s\t%d\t%s\t%s\t%.2f\t%.2f\t%d\t%d", peak, t.GPUs, gpu, memory, t.Seconds, t.CPUSeconds, t.HostMemoryMiB, len(t.Runs))
}

func remark(t profile.Test) string {
	switch {
	case t.Failure != "":
		return " (failed: " + phrase.Printable(t.Failure) + ")"
	case t.PeakMiB == nil:
		return " (" + phrase.Printable(cmp.Or(t.Unknown, "its peak is unknown")) + ")"
	}
	return ""
}

// Machines says, a line each, on which cards and how a profile's tests were measured.
func Machines(p *profile.Profile) string {
	tests := map[string]int{}
	for _, t := range p.Tests {
		where := "an unknown card"
		if t.Card != "" {
			where = fmt.Sprintf("%s (%d MiB), driver %s", t.Card, t.CardMemoryMiB, t.Driver)
		}
		tests[where+", method "+cmp.Or(string(t.Method), "unknown")]++
	}
	var text strings.Builder
	for _, where := range slices.Sorted(maps.Keys(tests)) {
		fmt.Fprintf(&text, "%s on %s\n", phrase.Plural(tests[where], "test"), phrase.Printable(where))
	}
	return text.String()
}
