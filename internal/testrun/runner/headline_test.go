package runner_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testing/synthetic"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

var (
	seed       = flag.Uint64("headline.seed", 1, "the seed for the order of the tests, and for peaks that are drawn")
	suiteNames = flag.String("headline.suites", "", "run only the suites whose name matches this expression")
	onlyNamed  = flag.String("headline.only", "", "run only the contenders whose name matches this expression")
	keepDir    = flag.String("headline.keep", "", "keep gpuci's caches and results in this new folder")
)

// contenders of one lane run in turn, in one folder. Lanes and suites run side by side, each on a
// simulated card of its own: their tests sleep, so together they leave the cores mostly idle.
var contenders = []struct {
	name string
	lane int
	run  func(*trial)
}{
	{"one at a time", 0, (*trial).oneAtATime},
	{"best safe fixed slots", 1, (*trial).fixedSlots},
	{"CTest told every peak and duration", 1, (*trial).informedCTest},
	{"`gpuci test`, first run", 2, func(t *trial) { t.gpuci("test") }},
	{"`gpuci test`, second run", 2, func(t *trial) { t.gpuci("test") }},
}

func folderFor(b *testing.B, name string) string {
	if *keepDir == "" {
		return b.TempDir()
	}
	dir := filepath.Join(*keepDir, name)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		b.Fatal(err)
	}
	return dir
}

// BenchmarkHeadline really runs three published suites under every contender, and prints a Markdown
// table. docs/benchmarks.md has the method.
func BenchmarkHeadline(b *testing.B) {
	testenv.Tool(b, "gpuci")
	wantedSuite, wantedContender := regexp.MustCompile(*suiteNames), regexp.MustCompile(*onlyNamed)
	var rows [][]*trial // By suite and contender; nil where one was left out.
	lanes := map[string][]func(){}
	for _, workload := range []synthetic.Workload{
		synthetic.Serving(*seed).Faster(20), synthetic.Large(*seed).Faster(25), synthetic.Library(*seed).Faster(100),
	} {
		if !wantedSuite.MatchString(workload.Name) {
			continue
		}
		trials, dirs := make([]*trial, len(contenders)), map[string]string{}
		for i, c := range contenders {
			if lane := fmt.Sprint(workload.Name, "-", c.lane); wantedContender.MatchString(c.name) {
				if dirs[lane] == "" {
					dirs[lane] = folderFor(b, lane)
				}
				trials[i] = newTrial(b, workload, testenv.RealisticDelays, dirs[lane])
				lanes[lane] = append(lanes[lane], func() { c.run(trials[i]) })
			}
		}
		rows = append(rows, trials)
	}
	var running sync.WaitGroup
	for _, lane := range lanes {
		running.Go(func() {
			for _, run := range lane {
				run()
			}
		})
	}
	running.Wait()
	printHeadline(rows)
	b.ReportMetric(0, "ns/op")
}

func printHeadline(rows [][]*trial) {
	fmt.Print("\n| suite, simulated | contender | wall time | of one at a time | times the bound | failed tests |\n| --- | --- | --- | --- | --- | --- |\n")
	for _, trials := range rows {
		for i, t := range trials {
			if t == nil {
				continue
			}
			ofSerial := ""
			if serial := trials[0]; serial != nil {
				ofSerial = fmt.Sprintf("%.2f", t.seconds/serial.seconds)
			}
			fmt.Printf("| %s | %s | %.1f s | %s | %.2f | %d |\n", t.workload.Name, contenders[i].name, t.seconds, ofSerial, t.seconds/t.bound(), t.failures)
		}
	}
	fmt.Println()
}

// BenchmarkSlowDrivers runs a made-up suite of 300 short tests, with right rules, on drivers with delays.
// It prints a Markdown table, and fails if the driver refused an allocation.
func BenchmarkSlowDrivers(b *testing.B) {
	workload := synthetic.Workload{Name: "made-up", Tests: synthetic.Suite(*seed, 300), CardMiB: 16384, Jobs: 32}
	table := "\n| driver, simulated | wall time | bound | times the bound | allocations refused |\n| --- | --- | --- | --- | --- |\n"
	for i, delays := range []testenv.Delays{{}, testenv.RealisticDelays, testenv.SlowDelays} {
		name := fmt.Sprintf("start %v, list %v, context %v, freed %v late", delays.Start, delays.List, delays.Context, delays.Free)
		if !regexp.MustCompile(*onlyNamed).MatchString(name) {
			continue
		}
		t := newTrial(b, workload, delays, folderFor(b, fmt.Sprint("driver-", i)))
		t.writeRightRules("rules.json")
		t.gpuci("run", "--rules", "rules.json")
		table += fmt.Sprintf("| %s | %.1f s | %.1f s | %.2f | %d |\n", name, t.seconds, t.bound(), t.seconds/t.bound(), t.refused())
		if t.refused() > 0 {
			b.Errorf("%s: the driver refused %d allocations", name, t.refused())
		}
	}
	fmt.Println(table)
	b.ReportMetric(0, "ns/op")
}

// writeRightRules writes the rules that the default policy makes of the true peaks and durations.
func (t *trial) writeRightRules(name string) {
	set := rules.New()
	for _, test := range t.workload.Tests {
		rule := rules.Rule{Group: rules.Shared, MemoryMiB: rulegen.DefaultPolicy().Budget(test.PeakMiB), GPUs: 1}
		switch {
		case test.PeakMiB == 0:
			rule = rules.Rule{Group: rules.CPU}
		case 100*test.PeakMiB > rulegen.LargePercent*t.workload.CardMiB:
			rule = rules.Rule{Group: rules.Exclusive, GPUs: 1}
		}
		rule.PeakMiB, rule.Seconds = test.PeakMiB, t.duration(test)
		set.Tests[test.Name] = rule
	}
	if err := document.WriteJSON(filepath.Join(t.dir, name), set); err != nil {
		t.b.Fatal(err)
	}
}
