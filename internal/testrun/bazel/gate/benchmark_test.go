package gate_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/bazeltest"
	"github.com/gpuci/gpuci/internal/testing/synthetic"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
)

const (
	capacityMiB    = 16128 // What tests can have of a simulated 16 GiB card.
	contextMiB     = 128
	longestSeconds = 20
)

// BenchmarkBazel prints, as Markdown, how near the bound `bazel test` comes with generated tags and
// through the gate. It learns the suite once, and takes about six minutes.
func BenchmarkBazel(b *testing.B) {
	tests, random := synthetic.Suite(1, 100), rand.New(rand.NewPCG(1, 1))
	for i := range tests {
		tests[i].Seconds = min(longestSeconds, 4+2*math.Exp(1.1*random.NormFloat64()))
	}
	m := testenv.NewMachine(b, testenv.Cards("16GiB"))
	s := &timedSuite{b: b, m: m, tests: tests, gpuci: filepath.Join(m.Dir, "gpuci"), cache: b.TempDir()}
	// As in the archive, the wrapper is beside gpuci.
	s.wrapper = s.gpuci + "-wrapper"
	m.Run(m.Command("cp", testenv.Tool(b, "gpuci"), s.gpuci)).Want(0)
	m.Run(m.Command("cp", testenv.Tool(b, "wrapper"), s.wrapper)).Want(0)
	bound := synthetic.LowerBound(tests, capacityMiB, bazel.TestsAtOnce())
	fmt.Printf("\n%d tests on one simulated card, %d at once at most. The bound is %.1f s.\n\n", len(tests), bazel.TestsAtOnce(), bound)
	fmt.Print("| Bazel | way | seconds | times the bound |\n| --- | --- | --- | --- |\n")
	for _, version := range []string{"7", "9"} {
		row := func(way string, seconds float64) {
			fmt.Printf("| %s | %s | %.1f | %.2f |\n", version, way, seconds, seconds/bound)
		}
		s.Workspace = bazeltest.NewWith(b, m, version)
		s.declare("script_test(")
		if version == "7" {
			row("the gate, first run, empty cache", s.time(s.gate, true))
			row("the gate, second run", s.time(s.gate, false))
		}
		row("the gate", s.time(s.gate, false))

		s.Run(s.gpuci, "profile", "export", "--cache", s.cache).Want(0)
		s.Run(s.gpuci, "rules", "--output", "gpu_rules.bzl").Want(0)
		s.DeclareCapacity(s.wrapper)
		s.declare("gpu_test(script_test, ")
		row("generated tags", s.time(func(string) *exec.Cmd { return s.TestCommand("//s:all", "--run_under="+s.wrapper) }, false))
		s.Run(s.Bazel, "shutdown").Want(0)
	}
}

type timedSuite struct {
	*bazeltest.Workspace
	b                     *testing.B
	m                     *testenv.Machine
	tests                 []synthetic.Test
	gpuci, wrapper, cache string
	warm                  bool
}

// declare writes the tests. They end at once while a file named "warming" exists.
func (s *timedSuite) declare(call string) {
	build := "load('//:script.bzl', 'script_test')\n"
	if strings.HasPrefix(call, "gpu_test") {
		build += "load('//:gpu_rules.bzl', 'gpu_test')\n"
	}
	for _, test := range s.tests {
		script := fmt.Sprintf("test -e %s/warming || exec %s %s", s.m.Dir, s.m.Workload, strings.Join(test.Steps(contextMiB), " "))
		build += fmt.Sprintf("%sname = %q, script = %q)\n", call, test.Name, script)
	}
	s.Write("s/BUILD", build)
	s.warm = false
}

// gate gives each test a timeout only a quarter above the longest.
func (s *timedSuite) gate(cache string) *exec.Cmd {
	return s.Command(s.gpuci, "test", "--bazel", "//s:all", "--bazel-command", s.Bazel, "--cache", cache, "--",
		"--sandbox_add_mount_pair=/tmp", fmt.Sprint("--test_timeout=", longestSeconds*5/4))
}

// time returns the seconds of a command on a warm server, with everything built and no result cached.
// Only a first run may have tests that fail while sharing and then pass alone.
func (s *timedSuite) time(command func(cache string) *exec.Cmd, first bool) float64 {
	if !s.warm {
		s.Run("touch", s.m.Dir+"/warming").Want(0)
		if output, err := command(s.b.TempDir()).CombinedOutput(); err != nil {
			s.b.Fatalf("warming up (%v):\n%s", err, output)
		}
		s.Run("rm", s.m.Dir+"/warming").Want(0)
		s.warm = true
	}
	if err := os.RemoveAll(filepath.Join(s.Dir, "bazel-testlogs", "s")); err != nil {
		s.b.Fatal(err)
	}
	start := time.Now()
	output, err := command(s.cache).CombinedOutput()
	seconds := time.Since(start).Seconds()
	want := fmt.Sprintf("Executed %d out of %[1]d tests: %[1]d tests pass", len(s.tests))
	if first {
		want = fmt.Sprintf("\n%d passed", len(s.tests))
	}
	if err != nil || !strings.Contains(string(output), want) {
		s.b.Errorf("not every test ran and passed (%v):\n%s", err, output)
	}
	return seconds
}
