package runner_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/gpuci/gpuci/internal/testing/bazeltest"
	"github.com/gpuci/gpuci/internal/testing/synthetic"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

var (
	seedCount  = flag.Int("headline.seeds", 5, "how many suites to generate")
	testCount  = flag.Int("headline.tests", 300, "tests in each suite")
	stretch    = flag.Int("headline.stretch", 1, "make every test this many times as long")
	onlyNamed  = flag.String("headline.only", "", "run only the contenders whose name matches this expression")
	profileDir = flag.String("headline.profiles", "", "keep the suites' profiles in this folder, and reuse those that are there")
)

const (
	cardMiB, contextMiB = 16384, 128
	headlineJobs        = 32
)

// event is what the heats of one benchmark share.
type event struct {
	profiles  string               // A folder.
	workspace *bazeltest.Workspace // Nil until a heat needs it.
}

// heat is one contender's run of one suite, on a machine of its own.
type heat struct {
	*testenv.Machine
	b       *testing.B
	event   *event
	tests   []synthetic.Test
	dir     string
	profile string // Of the suite; the first run writes it, and gpuci's other runs read it.

	seconds  float64
	failures int
}

func newHeat(b *testing.B, seed int, e *event) *heat {
	card := testenv.Cards(fmt.Sprintf("%dMiB:reserved=0B:context=%dMiB", cardMiB, contextMiB))
	tests := synthetic.Suite(uint64(seed), *testCount)
	for i := range tests {
		tests[i].Seconds *= float64(*stretch)
	}
	return &heat{
		Machine: testenv.NewMachine(b, card), b: b, event: e, dir: b.TempDir(),
		tests:   tests,
		profile: filepath.Join(e.profiles, fmt.Sprintf("seed-%d-tests-%d-stretch-%d.json", seed, *testCount, *stretch)),
	}
}

func (h *heat) bound() float64 { return synthetic.LowerBound(h.tests, cardMiB, headlineJobs) }

// timed runs a command in the heat's folder and adds its wall time. Tests may fail; nothing else may.
func (h *heat) timed(testsFailed int, program string, args ...string) string {
	cmd := h.Command(program, args...)
	cmd.Dir = h.dir
	start := time.Now()
	output, err := cmd.CombinedOutput()
	h.seconds += time.Since(start).Seconds()
	if err != nil && cmd.ProcessState.ExitCode() != testsFailed {
		h.b.Errorf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// BenchmarkHeadline really runs seeded suites under every contender; see docs/benchmarks.md.
func BenchmarkHeadline(b *testing.B) {
	e := &event{profiles: cmp.Or(*profileDir, b.TempDir())}
	if err := os.MkdirAll(e.profiles, 0o777); err != nil {
		b.Fatal(err)
	}
	testenv.Tool(b, "runner")
	only, heats := regexp.MustCompile(*onlyNamed), map[string][]*heat{}
	var sleepers sync.WaitGroup
	for _, c := range contenders {
		for seed := 1; seed <= *seedCount; seed++ {
			h := newHeat(b, seed, e)
			_, unprofiled := os.Stat(h.profile)
			if only.MatchString(c.name) {
				heats[c.name] = append(heats[c.name], h)
			} else if c.name != firstRun || unprofiled == nil {
				continue
			}
			if c.beside == anyHeat {
				sleepers.Go(func() { c.run(h) })
			}
		}
	}
	sleepers.Wait()
	for _, c := range contenders {
		if c.beside == ownSeeds {
			for _, h := range heats[c.name] {
				sleepers.Go(func() { c.run(h) })
			}
			sleepers.Wait()
		}
	}
	for seed := range *seedCount {
		for _, c := range contenders {
			if c.beside == alone && heats[c.name] != nil {
				c.run(heats[c.name][seed])
			}
		}
	}
	printHeats(heats)
	for name, all := range heats {
		if strings.HasPrefix(name, "gpuci") && slices.ContainsFunc(all, func(h *heat) bool { return h.failures > 0 }) {
			b.Errorf("%s had failures", name)
		}
	}
	b.ReportMetric(0, "ns/op")
	if runner, tuned := heats[gpuciRunner], heats[tunedCTest]; runner != nil && tuned != nil {
		b.ReportMetric(geomean(runner, overBound), "runner/bound")
		b.ReportMetric(geomean(runner, overBound)/geomean(tuned, overBound), "runner/ctest")
	}
}

func overBound(h *heat) float64 { return h.seconds / h.bound() }

func geomean(heats []*heat, of func(*heat) float64) float64 {
	sum := 0.0
	for _, h := range heats {
		sum += math.Log(of(h))
	}
	return math.Exp(sum / float64(len(heats)))
}

func printHeats(heats map[string][]*heat) {
	var text strings.Builder
	text.WriteString("contender\twall time\tfailures\tx bound\tx bound, by seed\n")
	var bound float64
	for _, c := range contenders {
		if all := heats[c.name]; all != nil {
			failures, bySeed := 0, ""
			for _, h := range all {
				failures, bySeed = failures+h.failures, bySeed+fmt.Sprintf("%.2f ", overBound(h))
			}
			seconds := geomean(all, func(h *heat) float64 { return h.seconds })
			fmt.Fprintf(&text, "%s\t%.1f s\t%d\t%.3f\t%s\n", c.name, seconds, failures, geomean(all, overBound), bySeed)
			bound = geomean(all, (*heat).bound)
		}
	}
	fmt.Printf("Simulated 16 GiB card, %d suites of %d tests, geometric means; the lower bound is %.1f s.\n", *seedCount, *testCount, bound)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = table.Write([]byte(text.String()))
	_ = table.Flush()
}
