package synthetic

import (
	_ "embed"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
)

// data/README.md gives the sources and licences of these figures.
var (
	//go:embed data/pairs.tsv
	pairs string
	//go:embed data/pytorch-seconds.txt
	pytorchSeconds string
)

// busyShare is the part of a GPU test's time that it spends in kernels. No source gives it.
const busyShare = 0.05

// Workload is a suite and the job that runs it.
type Workload struct {
	Name    string
	Tests   []Test
	CardMiB int64
	Jobs    int
}

// Serving is NVIDIA Dynamo's suite: 23 inference servers, and 213 tests that only import. No test
// holds memory during its first 27 s. The seed sets the order.
func Serving(seed uint64) Workload {
	var tests []Test
	for _, row := range rowsOf("dynamo") {
		for range int(row.count) {
			tests = append(tests, Test{PeakMiB: pages(row.peakMiB), Seconds: row.seconds, StartupSeconds: 27})
		}
	}
	return Workload{"serving", finish(tests, seed), 22 * 1024, 8}
}

// Large is the 31 one-card tests of SGLang's diffusion suite. Their shape is a guess: nothing for 20 s,
// then the model, and the peak during the timed request.
func Large(seed uint64) Workload {
	var tests []Test
	for _, row := range rowsOf("sglang-diffusion") {
		if row.cards == 1 {
			tests = append(tests, Test{
				PeakMiB: pages(row.peakMiB), Seconds: row.seconds, StartupSeconds: 20,
				LoadMiB: pages(row.loadMiB), PeakSeconds: row.requestSeconds,
			})
		}
	}
	return Workload{"large", finish(tests, seed), 81000, 8}
}

// Library has the durations of PyTorch's 799 test files, each after a guessed 5 s of imports. Peaks are
// drawn independently: a context of 300 MiB, and up to 0.1 GiB more for 88% of the tests, up to 1 GiB for
// 6%, and 1 to 18 GiB for 6%.
func Library(seed uint64) Workload {
	const contextMiB, importSeconds = 300, 5
	random := rand.New(rand.NewPCG(seed, 1))
	var tests []Test
	for _, text := range strings.Fields(pytorchSeconds) {
		var gib float64
		switch class, within := random.Float64(), random.Float64(); {
		case class < 0.88:
			gib = 0.1 * within
		case class < 0.94:
			gib = 0.1 + 0.9*within
		default:
			gib = math.Pow(18, within)
		}
		tests = append(tests, Test{PeakMiB: pages(contextMiB + 1024*gib), Seconds: number(text) + importSeconds, StartupSeconds: importSeconds})
	}
	return Workload{"library", finish(tests, seed), 24 * 1024, 16}
}

// Faster returns the workload with all its times divided by a factor. A test still holds its memory for
// 0.3 s or more, since one that holds it for milliseconds, as no real test does, cannot be measured.
func (w Workload) Faster(factor float64) Workload {
	const leastHoldSeconds = 0.3
	w.Tests = append([]Test{}, w.Tests...)
	for i := range w.Tests {
		t := &w.Tests[i]
		t.Seconds, t.StartupSeconds = t.Seconds/factor, t.StartupSeconds/factor
		t.PeakSeconds, t.BusySeconds = t.PeakSeconds/factor, t.BusySeconds/factor
		if t.PeakMiB > 0 {
			t.Seconds = max(t.Seconds, t.StartupSeconds+leastHoldSeconds)
		}
	}
	return w
}

// finish gives the tests their kernel time, a random order and names.
func finish(tests []Test, seed uint64) []Test {
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(tests), func(i, j int) { tests[i], tests[j] = tests[j], tests[i] })
	for i := range tests {
		t := &tests[i]
		if t.Name = fmt.Sprintf("test_%04d", i); t.PeakMiB > 0 {
			t.BusySeconds = busyShare * (t.Seconds - t.StartupSeconds)
		}
	}
	return tests
}

type row struct{ count, seconds, peakMiB, cards, loadMiB, requestSeconds float64 }

func rowsOf(suite string) (rows []row) {
	for line := range strings.Lines(pairs) {
		if f := strings.Split(strings.TrimRight(line, "\r\n"), "\t"); f[0] == suite {
			rows = append(rows, row{number(f[1]), number(f[2]), number(f[3]), number(f[4]), number(f[5]), number(f[6])})
		}
	}
	return rows
}

// number reads a figure of the embedded data, where an empty field is 0.
func number(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil && text != "" {
		panic(err)
	}
	return value
}

func pages(mib float64) int64 { return 2 * int64(mib/2) }
