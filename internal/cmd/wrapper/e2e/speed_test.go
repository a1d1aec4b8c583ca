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

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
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

// BenchmarkLockShare runs 24 wrappers at once on four cards, around tests that keep allocating. The aim
// is that their process lists hold the driver's lock under 5% of the time.
func BenchmarkLockShare(b *testing.B) {
	for _, list := range []time.Duration{5 * time.Millisecond, 30 * time.Millisecond} {
		for _, where := range []string{"host", "sandboxes"} {
			b.Run(fmt.Sprint(where, "/list=", list), func(b *testing.B) {
				r := newRig(b, testenv.Cards("4x16GiB"), testenv.Delays{List: list}.Setting())
				steps := strings.Join(slices.Repeat([]string{"alloc=256MiB hold=100ms free hold=100ms"}, 40), " ")
				for b.Loop() {
					var tests []*testenv.Process
					for i := range 24 {
						cmd := r.wrap(fmt.Sprint("t", i), "--memory 1GiB", steps)
						if where == "sandboxes" {
							cmd = r.unshared(cmd, "")
						}
						tests = append(tests, r.Start(cmd))
					}
					for _, test := range tests {
						test.Wait().Want(0)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(100*r.LockUse().Held.Seconds()/b.Elapsed().Seconds(), "simulated-%-of-lock")
			})
		}
	}
}

// BenchmarkManyRules alternates a rules file of 50,000 tests with none. The aim is under 20 ms.
func BenchmarkManyRules(b *testing.B) {
	r, set := newRig(b, oneCard), rules.New()
	for i := range 50_000 {
		set.Tests[fmt.Sprint("//pkg:test_", i)] = rules.Rule{Group: record.Shared, MemoryMiB: 1024, GPUs: 1, Seconds: 1.5, Reason: "fits beside others"}
	}
	data, err := document.Marshal(set)
	r.must(err)
	path := r.write(filepath.Join(b.TempDir(), "rules.json"), string(data))
	var many, none []time.Duration
	for b.Loop() {
		many = append(many, timed(b, r.around("//pkg:test_9999", "--rules "+path, "/bin/true")))
		none = append(none, timed(b, r.around("t", "--memory 1GiB", "/bin/true")))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*median(many), "simulated-wrapper-ms")
	b.ReportMetric(median(many)/median(none), "x-no-rules")
}
