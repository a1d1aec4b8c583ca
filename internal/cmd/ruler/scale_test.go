package ruler

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

// cost returns the time that work takes, and the bytes that it allocates.
func cost(work func()) (seconds, bytes float64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	work()
	seconds = time.Since(start).Seconds()
	runtime.ReadMemStats(&after)
	return seconds, float64(after.TotalAlloc - before.TotalAlloc)
}

// Allocation is a measure of work that a noisy machine does not disturb.
func TestWorkIsLinearInTheTests(t *testing.T) {
	allocated := func(name string, tests int) float64 {
		f, text := newFolder(t), []byte(`{"version": 1, "tests": {"last": {}`)
		for i := range tests {
			text = fmt.Appendf(text, `, "//p:t%d": {"peak_memory_mib": %d}`, i, i%9000)
		}
		f.write("profile", string(text)+"}}")
		f.write("gpu_overrides.txt", "*7 gpus=2 # why")
		_, bytes := cost(func() {
			f.ruler(0, "--format", name)
			f.ruler(0, "--format", name, "--check")
		})
		return bytes
	}
	for name := range formats {
		if small, large := allocated(name, 1000), allocated(name, 8000); large > 16*small {
			t.Errorf("%s: 8 times the tests allocate %.0f times the memory", name, large/small)
		}
	}
}

// BenchmarkScale makes Bazel rules for 100,000 tests with five runs each, and checks them against
// a profile in which every peak has doubled. Linear work costs 10 times as much as for 10,000.
func BenchmarkScale(b *testing.B) {
	b.Setenv("BUILD_WORKING_DIRECTORY", "") // under `bazel run`, the command would move there
	small, large := scaledSuite(b, 10_000), scaledSuite(b, 100_000)
	for name, step := range map[string]struct {
		status int
		args   []string
	}{
		"generate": {0, []string{"--profile", "profile.json", "--output", "fresh.bzl", "--fresh"}},
		"stale":    {1, []string{"--profile", "doubled.json", "--output", "rules.bzl", "--check"}},
	} {
		b.Run(name, func(b *testing.B) {
			var smallSeconds, largeSeconds, smallBytes, largeBytes float64
			for b.Loop() {
				b.Chdir(small)
				seconds, bytes := cost(func() { quietly(b, step.status, step.args...) })
				smallSeconds, smallBytes = smallSeconds+seconds, smallBytes+bytes
				b.Chdir(large)
				seconds, bytes = cost(func() { quietly(b, step.status, step.args...) })
				largeSeconds, largeBytes = largeSeconds+seconds, largeBytes+bytes
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(largeSeconds/float64(b.N), "s/100k")
			b.ReportMetric(largeSeconds/smallSeconds, "time-vs-10k")
			b.ReportMetric(largeBytes/smallBytes, "bytes-vs-10k")
		})
	}
}

// scaledSuite returns a folder with profile.json, its rules.bzl, and doubled.json.
func scaledSuite(b *testing.B, tests int) string {
	seed, err := profile.Load("testdata/v1/profile.json")
	if err != nil {
		b.Fatal(err)
	}
	test, dir := seed.Tests["//nn:allreduce"], b.TempDir()
	test.Runs = slices.Repeat(test.Runs[:1], 5)
	for file, factor := range map[string]int{"profile.json": 1, "doubled.json": 2} {
		p := profile.New()
		for i := range tests {
			test.PeakMiB = new(int64(factor * (200 + i%5000)))
			p.Tests[fmt.Sprintf("//package:test_%d", i)] = test
		}
		if err := p.Save(dir + "/" + file); err != nil {
			b.Fatal(err)
		}
	}
	quietly(b, 0, "--profile", dir+"/profile.json", "--output", dir+"/rules.bzl")
	return dir
}

func quietly(b *testing.B, wantStatus int, args ...string) {
	command := NewCommand()
	command.SetOut(io.Discard)
	command.SetErr(io.Discard)
	if status := cli.Run(command, args); status != wantStatus {
		b.Fatalf("%q: status %d, want %d", args, status, wantStatus)
	}
}
