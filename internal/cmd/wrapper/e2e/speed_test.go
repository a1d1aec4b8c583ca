package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// slotScript is the least that a fixed-slot --run_under script does.
const slotScript = `mkdir -p "$SLOTS"
for slot in $(seq 0 3); do
  for card in $(seq 0 0); do
    exec {lock}>"$SLOTS/$card-$slot"
    if flock -n "$lock"; then
      (CUDA_VISIBLE_DEVICES=$card "$@")
      exit
    fi
  done
done
exit 1
`

func timed(b *testing.B, cmd *exec.Cmd) time.Duration {
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v", cmd, err)
	}
	return time.Since(start)
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds()
}

// BenchmarkWrapTrue alternates the wrapper with a bash slot script. The aim is a ratio of at most 1.
func BenchmarkWrapTrue(b *testing.B) {
	for _, group := range []string{"shared", "exclusive", "cpu"} {
		b.Run(group, func(b *testing.B) {
			r := newRig(b, oneCard)
			script := r.write(r.path("slots.sh"), slotScript)
			var ours, theirs []time.Duration
			for b.Loop() {
				ours = append(ours, timed(b, r.around("t", everyGroup[group], "/bin/true")))
				theirs = append(theirs, timed(b, with(r.Command("bash", script, "/bin/true"), "SLOTS="+r.path("slots"))))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*median(ours), "simulated-wrapper-ms")
			b.ReportMetric(1000*median(theirs), "script-ms")
			b.ReportMetric(median(ours)/median(theirs), "x-script")
		})
	}
}

// BenchmarkExclusiveQueue starts fifty exclusive tests of 0.1 s at once, and compares that with
// running the same programs bare, one after another. The aim is a ratio of at most 1.10.
func BenchmarkExclusiveQueue(b *testing.B) {
	const tests, steps = 50, "context hold=100ms"
	r := newRig(b, oneCard)
	var queued, bare time.Duration
	for b.Loop() {
		for range tests {
			bare += timed(b, r.Command(r.Workload, strings.Fields(steps)...))
		}
		start := time.Now()
		var running []*testenv.Process
		for range tests {
			running = append(running, r.Start(r.wrap("t", "--group exclusive", steps)))
		}
		for _, p := range running {
			p.Wait().Want(0)
		}
		queued += time.Since(start)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(queued.Seconds()/float64(b.N), "simulated-s")
	b.ReportMetric(queued.Seconds()/bare.Seconds(), "x-work")
	b.ReportMetric(queued.Seconds()/float64(b.N)/(tests*0.1), "x-sleep")
}

// BenchmarkWaiters measures the CPU time of 200 waiters against the clock, over the first 20 s after
// all have queued; each says once in that time whom it waits for. The aim is under 10% of a core.
func BenchmarkWaiters(b *testing.B) {
	const waiters, window = 200, 20 * time.Second
	r := newRig(b, oneCard)
	r.hold("holder", "", "context")
	var running []*testenv.Process
	for range waiters {
		running = append(running, r.Start(r.wrap("waiter", "", "context")))
	}
	r.until("all have queued", func() bool { return len(r.entries()) == waiters+1 })
	start, before := time.Now(), r.cpuTime(running)
	for b.Loop() {
		time.Sleep(window)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(r.cpuTime(running)-before).Seconds()/time.Since(start).Seconds(), "simulated-%core")
}

// cpuTime adds up the scheduler's own figures, which unlike clock ticks miss no short run.
func (r *rig) cpuTime(processes []*testenv.Process) (sum time.Duration) {
	for _, p := range processes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Cmd.Process.Pid))
		if len(threads) == 0 {
			r.t.Fatalf("no scheduler figures for a waiter: %s", p.Output())
		}
		for _, thread := range threads {
			nanoseconds, err := strconv.ParseInt(strings.Fields(r.read(thread))[0], 10, 64)
			r.must(err)
			sum += time.Duration(nanoseconds)
		}
	}
	return sum
}
