package placement

import (
	"runtime"
	"testing"
	"time"
)

// largeSizes use both of Megatron's grids, for fourteen kinds.
const largeSizes = "tp=4,cp=2,pp=16,ep=8"

// measure checks a job on nodes of eight GPUs, and returns what that took.
func measure(tb testing.TB, world int) (elapsed time.Duration, bytes float64) {
	job := newJob(tb, world, largeSizes, Machine{Links: cube})
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	r := Check(job)
	elapsed = time.Since(start)
	runtime.ReadMemStats(&after)
	if len(r.Nodes) != world/8 || len(r.Kinds) != 14 {
		tb.Fatalf("%d nodes and %d kinds", len(r.Nodes), len(r.Kinds))
	}
	return elapsed, float64(after.TotalAlloc - before.TotalAlloc)
}

func TestMemoryIsLinearInTheWorld(t *testing.T) {
	_, small := measure(t, 2048)
	if _, large := measure(t, 8*2048); large > 12*small {
		t.Errorf("8 times the ranks allocate %.1f times the memory", large/small)
	}
}

// BenchmarkCheck compares 131,072 ranks with an eighth as many. Linear is a ratio of 8.
func BenchmarkCheck(b *testing.B) {
	worlds := [2]int{16384, 131072}
	best, bytes := [2]time.Duration{time.Hour, time.Hour}, [2]float64{}
	for b.Loop() {
		for i, world := range worlds {
			elapsed, allocated := measure(b, world)
			best[i], bytes[i] = min(best[i], elapsed), allocated
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, size := range []string{"16Ki", "128Ki"} {
		b.ReportMetric(best[i].Seconds()*1000, size+"-ms")
		b.ReportMetric(bytes[i]/(1<<20), size+"-MiB")
	}
	b.ReportMetric(float64(best[1])/float64(best[0]), "time-ratio")
	b.ReportMetric(bytes[1]/bytes[0], "memory-ratio")
}
