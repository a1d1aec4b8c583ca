package bench

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

const dryRun = "--dry-run --device-memory 16GiB "

// inProcess runs a command line that needs no driver, and returns both of its streams.
func inProcess(t *testing.T, status int, line string) string {
	t.Helper()
	var output strings.Builder
	command := NewCommand()
	command.SetOut(&output)
	command.SetErr(&output)
	if got := cli.Run(command, repeatListFlags(command.Flags(), strings.Fields(line))); got != status {
		t.Fatalf("%s: status %d, want %d:\n%s", line, got, status, output.String())
	}
	return output.String()
}

func planOf(t *testing.T, line string) *bandwidth.Plan {
	t.Helper()
	return decode[bandwidth.Plan](t, inProcess(t, exit.OK, dryRun+"--multiprocessors 132 --json "+line))
}

func TestEverySpellingOfACommandLineGivesOnePlan(t *testing.T) {
	want := planOf(t, "-a 0:1 1.5:0.5 -t read rcopy -m dis -b mb cb -g 7 -k int -j 512 -e 0.5 -f 0.5")
	if diff := cmp.Diff(want, &bandwidth.Plan{
		Version: 1, ScratchBytes: 8 * size.GiB, Skipped: []bandwidth.Skipped{},
		Chunks: []bandwidth.Chunk{{Start: 0, Size: size.GiB}, {Start: 1536 * mib, Size: 512 * mib}},
		Cases: []bandwidth.Case{
			{Test: "read", Mode: "dis", Pool: "mb", Kind: "int", Blocks: 66, Threads: 256},
			{Test: "rcopy", Mode: "dis", Pool: "mb", Kind: "int", Blocks: 66, Threads: 256},
			{Test: "read", Mode: "dis", Pool: "cb", Kind: "int", Blocks: 7, Threads: 256},
			{Test: "rcopy", Mode: "dis", Pool: "cb", Kind: "int", Blocks: 7, Threads: 256},
		},
	}); diff != "" {
		t.Fatal(diff)
	}
	for _, line := range []string{
		"--arbitrary 0:1 1.5:0.5 --test read rcopy --mode dis --blockPool mb cb --blocks 7 --kind int32_t --threads 512 --threadPool 0.5 --freeMemFraction 0.5",
		"--arbitrary=1.5:512M,0:1 --test=read rcopy --mode=distributed --block-pool=mb --blocks=7 --kind=INT --threads=256 --free-mem-fraction=50%",
		"-a 0:1 -t read -a 1.5:0.5 -t rcopy -mdis -b mb -b cb -g7 -xkint -j -1 -e .25 -f .5",
		"-a 0:1 GiB, 1.5:512 MiB -t read, rcopy -m dis -b mb,cb -g 7 -k int -e 25% -f 0.5 -c 4 -d 0 -l 10 -n 2 -p 0 -s 8 -i",
	} {
		if diff := cmp.Diff(want, planOf(t, line)); diff != "" {
			t.Errorf("%s: %s", line, diff)
		}
	}
}

func TestChunkSizes(t *testing.T) {
	for line, want := range map[string][2]int64{
		"": {15, size.GiB}, "-c 0.5": {30, 512 * mib}, "--chunkSize 1.5": {10, 1536 * mib}, "--chunk-size 512M -f 1": {32, 512 * mib},
	} {
		chunks := planOf(t, line).Chunks
		if last := chunks[len(chunks)-1]; int64(len(chunks)) != want[0] || last.Size != want[1] || last.End() != want[0]*want[1] {
			t.Errorf("%q gave %d chunks, up to %v", line, len(chunks), last)
		}
	}
}

func TestSweepTakesTheDefaultsOfO2(t *testing.T) {
	plan := planOf(t, "--sweep -g -1")
	// With 15 chunks, neither one block nor 132/15 of them can be distributed.
	if len(plan.Cases)+len(plan.Skipped) != 3*3*3*4 || len(plan.Skipped) != 2*3*4 || plan.Sampled {
		t.Errorf("%d cases, and %d skipped", len(plan.Cases), len(plan.Skipped))
	}
	if got := planOf(t, "--sweep -t copy -k char -m seq").Cases; len(got) != 3 {
		t.Errorf("flags did not narrow the sweep: %v", got)
	}
}

func TestBadUsageNamesItsCause(t *testing.T) {
	for line, want := range map[string]string{
		"-a 0:1 0.5:1":          `--arbitrary: chunk "0.5:1" overlaps chunk "0:1"`,
		"-a 0:1 -1:1":           `chunk "-1:1"`,
		"-a -1:1":               `chunk "-1:1"`,
		"-a 0:1 -inf:1":         `chunk "-inf:1"`,
		"-a 0:1 7":              `chunk "7"`,
		"-a 0:nan":              `chunk "0:nan"`,
		"-a 15:1":               `chunk "15:1" is out of bounds`,
		"-a":                    "needs an argument",
		"-c 0":                  "--chunk-size",
		"-c -1":                 "--chunk-size",
		"-c 1,5":                "--chunk-size",
		"-c 16":                 "--chunk-size",
		"-c 1 2":                `"2" belongs to no flag`,
		"-f 1.5":                "--free-mem-fraction",
		"-f 0":                  "--free-mem-fraction",
		"-t read raed":          `--test: "raed" is unknown`,
		"-b cb":                 "cb needs --blocks",
		"-j 2048":               "--threads",
		"-l 0":                  "--launches",
		"-d 1,1":                "GPU 1 is named twice",
		"-d gpu0":               "--device",
		"--link-size 64":        "--link-size",
		"--timeout 5":           "--timeout",
		"--min-peak 60":         "--min-peak",
		"--tolerance 1":         "--tolerance",
		"--gate baseline":       "--baseline",
		"--baseline absent":     "absent",
		"--json --raw":          "different forms",
		"-o absent/result.json": "does not exist",
		"--format html":         "no HTML form",
	} {
		testenv.WantText(t, inProcess(t, exit.Usage, dryRun+line), want)
	}
	testenv.WantText(t, inProcess(t, exit.Usage, "--device-memory 16GiB"), "only for --dry-run")
}

func TestAFilesExtensionPicksItsFormat(t *testing.T) {
	t.Chdir(t.TempDir())
	inProcess(t, exit.OK, dryRun+"-a 0:1 -o a.csv --outfile b.TSV -o benchmark_result -o c.txt")
	for file, want := range map[string]string{
		"a.csv": "start,size\n0,1073741824\n", "b.TSV": "start\tsize\n0\t1073741824\n", "benchmark_result": `"size": 1073741824`, "c.txt": "0+1GiB",
	} {
		data, _ := os.ReadFile(file)
		testenv.WantText(t, string(data), want)
	}
}

func TestTheHelpsExamplesParse(t *testing.T) {
	testenv.WantText(t, inProcess(t, exit.OK, "--help"), examples)
	testenv.WantText(t, inProcess(t, exit.OK, "-v"), exit.Version)
	for line := range strings.Lines(examples) {
		line, _, _ = strings.Cut(line, "#")
		command := NewCommand()
		err := command.ParseFlags(repeatListFlags(command.Flags(), slices.Delete(strings.Fields(line), 0, 1)))
		if err != nil || command.Flags().NArg() > 0 {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestADryRunAsksTheDriverOnlyWhenItMust(t *testing.T) {
	m := newMachine(t, "4GiB")
	if plan := decode[bandwidth.Plan](t, m.run(exit.OK, "--dry-run --json -c 1 -b ab").Stdout); len(plan.Chunks) != 3 || plan.Cases[0].Blocks == 0 {
		t.Errorf("the plan is %+v", plan)
	}
	if record := m.Record(); len(record.Events) > 0 {
		t.Errorf("the card was touched:\n%s", record)
	}
	m.SetFaults("fail call=cuInit code=100")
	testenv.WantText(t, m.run(exit.Usage, "--dry-run").Stderr, "--dry-run needs --device-memory")
	m.run(exit.OK, dryRun)
}
