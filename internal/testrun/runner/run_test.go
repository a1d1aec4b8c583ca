package runner_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/collect"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func TestSharesCardsOfDifferentSizes(t *testing.T) {
	p := newProject(t, "2GiB,8GiB")
	set := map[string]rules.Rule{"alone": {Group: rules.Exclusive, GPUs: 1, PeakMiB: 3000, Seconds: 0.1}}
	p.commands(slices.Concat(
		// These end only once all six run at once.
		alike(set, "small", 6, shared(512, 5), "$W alloc=300MiB meet=6:small"),
		alike(set, "large", 3, shared(4608, 0.05), "$W alloc=4GiB hold=50ms"),
		[]string{"alone\t$W alloc=2800MiB hold=50ms", "new\t$W alloc-each=1GiB hold=50ms"},
	)...)
	p.rules(set)
	testenv.WantText(t, p.run(0, "--jobs", "16").Stderr, `run exclusively: "new"`)
	record := p.wantNoOOM()
	if len(record.Cards("new")) != 2 || len(record.Neighbours("new"))+len(record.Neighbours("alone")) > 0 {
		t.Errorf("an exclusive test did not have its cards to itself:\n%s", record)
	}
	if _, err := os.Stat(p.path("gpu_profile.json")); err == nil {
		t.Error("a run with rules wrote a profile unasked")
	}
}

func TestLimitsKeepTestsApart(t *testing.T) {
	for name, c := range map[string]struct {
		rule rules.Rule
		args []string
	}{
		"jobs":        {rules.Rule{}, []string{"--jobs", "2"}},
		"cpu":         {rules.Rule{CPUs: 1.5}, []string{"--cpus", "4"}},
		"host memory": {rules.Rule{HostMemoryMiB: 400}, []string{"--host-memory", "1GiB"}},
		"utilisation": {rules.Rule{GPUPercent: 40}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			p, set := newProject(t, "16GiB"), map[string]rules.Rule{}
			c.rule.Group, c.rule.MemoryMiB, c.rule.Seconds = rules.Shared, 256, 0.1
			p.commands(alike(set, "t", 5, c.rule, "$W alloc=2MiB meet=2:pair hold=50ms")...)
			p.rules(set)
			p.run(0, c.args...)
			if most := p.Record().MostAtOnce(); most != 2 {
				t.Errorf("%d tests ran at once, want 2", most)
			}
		})
	}
}

func TestIsSafeBesideOtherJobs(t *testing.T) {
	p, set := newProject(t, "4GiB"), map[string]rules.Rule{}
	p.commands(alike(set, "t", 6, shared(1792, 0.05), "$W alloc=1500MiB hold=50ms")...)
	p.rules(set)
	wrapped := p.Start(p.command(testenv.Tool(t, "wrapper"), "--memory", "2GiB", "--", p.Workload, "alloc=1800MiB", "print=ready", "wait"))
	wrapped.Expect("ready")
	other := p.Start(p.runner("--output-dir", "other"))
	p.run(0)
	other.Wait().Want(0)
	if most := p.wantNoOOM().MostAtOnce(); most != 2 {
		t.Errorf("%d tests held the card at once, want 2", most)
	}
	set["t0"] = shared(3072, 1)
	p.rules(set)
	testenv.WantText(t, p.run(3, "-R", "t0", "--max-wait", "100ms").Stderr, "t0")
	p.wantVerdicts(verdicts{"t0": suite.Errored})
}

func TestVictimOfAnOverrunIsRetriedAlone(t *testing.T) {
	p := newProject(t, "4GiB")
	p.testfile(`add_test(greedy $ENV{W} wait=admitted alloc=3GiB touch=full wait=failed)
		add_test(victim sh -c "$W touch=admitted wait=full alloc=1500MiB print=done || { touch failed; false; }")
		set_tests_properties(victim PROPERTIES FAIL_REGULAR_EXPRESSION OUT_OF_MEMORY)`)
	p.rules(map[string]rules.Rule{"greedy": shared(512, 1), "victim": shared(2048, 1)})
	testenv.WantText(t, p.run(0).Stderr, "victim: failed beside greedy", "alone")
	if victim := p.results().Tests[1]; len(victim.Records) != 2 || !victim.Records[0].Retried {
		t.Errorf("the victim's records are %+v", victim.Records)
	}
	testenv.WantText(t, p.read("gpuci-results/logs/victim.log"), "CUDA_ERROR_OUT_OF_MEMORY", "--- gpuci:", "done")
	testenv.WantText(t, p.read("gpuci-results/report.html"), `class="shared retried"`)
}

func TestTestLargerThanTheMachineStillRuns(t *testing.T) {
	p := newProject(t, "2GiB")
	p.commands("big\t$W alloc=1800MiB", "pair\t$W need=2")
	p.rules(map[string]rules.Rule{"big": shared(2100, 1), "pair": {Group: rules.Shared, MemoryMiB: 256, GPUs: 2}})
	testenv.WantText(t, p.run(0).Stderr, `largest to themselves: "big"`, `all of them: "pair"`)
}

func TestFirstRunWritesAProfileAndKeepsAnOldOne(t *testing.T) {
	p := newProject(t, "2x4GiB")
	p.commands("none\ttrue", "both\t$W alloc-each=512MiB hold=300ms", "bad\techo the cause; exit 3")
	result := p.run(1)
	testenv.WantText(t, result.Stdout, "the cause", "bad: exit status 3", "2 passed, 1 failed")
	if strings.Contains(result.Stderr, "\x1b") {
		t.Errorf("terminal codes in a pipe: %q", result.Stderr)
	}
	first, err := profile.Load(p.path("gpu_profile.json"))
	p.must(err)
	if peak, _ := first.Tests["both"].Peak(); peak != 640 || first.Tests["both"].GPUs != 2 || first.Tests["bad"].Failure == "" {
		t.Errorf("the profile holds %+v", first.Tests)
	}
	before := p.read("gpu_profile.json")
	if p.run(0, "-R", "none"); p.read("gpu_profile.json") != before {
		t.Error("a second run changed the profile unasked")
	}
	p.run(0, "-R", "none", "--profile", "gpu_profile.json")
	second, err := profile.Load(p.path("gpu_profile.json"))
	p.must(err)
	if len(second.Tests) != 3 || len(second.Tests["none"].Runs) != 2 {
		t.Errorf("after --profile it holds %+v", second.Tests)
	}
}

func TestInterruptStillWritesResults(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("first\ttrue", "second\t$W alloc=1GiB forever", "third\ttrue")
	running := p.Start(p.runner())
	p.WaitFor("the second test", func(r *testenv.Record) bool { return len(r.Live()) > 0 })
	running.Signal(syscall.SIGINT)
	testenv.WantText(t, running.Wait().Want(3).Stdout, "interrupted")
	p.wantVerdicts(verdicts{"first": suite.Passed, "second": suite.Canceled, "third": suite.Canceled})
	testenv.WantText(t, p.read("gpuci-results/junit.xml"), `tests="3" failures="0" errors="2"`)
	p.Run(p.command(p.Workload, "alloc=3500MiB")).Want(0)
}

func TestKilledRunLeavesItsMeasurements(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("earlier\ttrue", "first\ttrue", "second\texec $W forever")
	p.run(0, "-R", "earlier")
	running := p.Start(p.runner("-E", "earlier"))
	running.Expect("PASS")
	running.Kill()
	records, err := collect.Records(p.path("gpuci-results/records"))
	if err != nil || len(records) != 1 || records[0].Test != "first" {
		t.Errorf("the folder holds %+v (%v), want the first test's record alone", records, err)
	}
}

func TestTimeoutFlag(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("hangs\tsleep 600")
	testenv.WantText(t, p.run(1, "--timeout", "0.2").Stdout, "1 timed out")
}

func TestLostCardIsNoVerdict(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("first\t$W alloc=1GiB forever", "second\ttrue")
	running := p.Start(p.runner())
	p.WaitFor("the first test", func(r *testenv.Record) bool { return len(r.Live()) > 0 })
	p.SetFaults(testenv.Lost(0))
	running.Wait().Want(3)
	p.wantVerdicts(verdicts{"first": suite.Errored, "second": suite.Canceled})
}

func TestWithoutAGPU(t *testing.T) {
	p := newProject(t, "none")
	p.commands("a\ttrue")
	p.run(3)
	p.env = append(p.env, "GPUCI_DISABLE=1")
	p.run(0)
	if _, err := os.Stat(p.path("gpu_profile.json")); err == nil {
		t.Error("a profile was written with nothing measured")
	}
	p.env = p.env[:len(p.env)-1]
	p.rules(map[string]rules.Rule{"a": cpu})
	p.run(0)
}

func TestDryRunPredictsWithNoGPU(t *testing.T) {
	p, set := newProject(t, "none"), map[string]rules.Rule{}
	p.commands(alike(set, "t", 8, shared(7000, 10), "touch ran")...)
	p.rules(set)
	for cards, want := range map[string][2]float64{"16GiB": {40, 34.18}, "2x16GiB": {20, 17.09}, "40GiB": {20, 13.672}, "16GiB, 48GiB": {10, 10}} {
		var got report.Prediction
		p.must(json.Unmarshal([]byte(p.run(0, "--dry-run", "--device-memory", cards, "--json").Stdout), &got))
		if got.Seconds != want[0] || got.LowerBoundSeconds != want[1] || got.SerialSeconds != 80 {
			t.Errorf("%s: %v s, at least %v, one at a time %v; want %v and 80", cards, got.Seconds, got.LowerBoundSeconds, got.SerialSeconds, want)
		}
	}
	text := p.run(0, "--dry-run", "--device-memory", "16GiB", "--html", "plan.html").Stdout
	testenv.WantText(t, strings.Join(strings.Fields(text), " "), "predicted 40.0s", "with one more card 20.0s", "Limited by GPU memory")
	testenv.WantText(t, p.read("plan.html"), "Dry run of 8 tests")
	testenv.WantText(t, p.run(2, "--dry-run").Stderr, "--cards")
	for _, name := range []string{"ran", "gpuci-results"} {
		if _, err := os.Stat(p.path(name)); err == nil {
			t.Errorf("a dry run made %s", name)
		}
	}
}

func TestAnyNameGetsALogOfItsOwn(t *testing.T) {
	p := newProject(t, "4GiB")
	var lines []string
	for i, name := range []string{"../../up", "a/b", "a:b", "A", "a", "..", strings.Repeat("long", 200)} {
		lines = append(lines, fmt.Sprintf("%s\techo %d", name, i))
	}
	p.commands(lines...)
	p.run(0)
	for i, test := range p.results().Tests {
		if name, inside := strings.CutPrefix(test.Log, "gpuci-results/logs/"); !inside || strings.Contains(name, "/") || p.read(test.Log) != fmt.Sprintln(i) {
			t.Errorf("the log of %q is %s, with %q", test.Name, test.Log, p.read(test.Log))
		}
	}
}

func TestBadUsageRunsNothing(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("touch ran")
	p.write("cut.json", "{\n\"version\": 1,\n\"tests\": {")
	for args, want := range map[string]string{
		"--jobs 0":                        "--jobs",
		"--cpus NaN":                      "--cpus",
		"--gpus 0":                        "--gpus",
		"--shard 0/2":                     "--shard",
		"--shard 3/2":                     "--shard",
		"--timeout -1":                    "--timeout",
		"--host-memory 4":                 "needs a unit",
		"--dry-run --device-memory 16":    "needs a unit",
		"--dry-run --device-memory 0x1G":  "--cards",
		"--dry-run --device-memory 1,5GB": "--cards",
		"--device-memory 16GiB":           "needs --dry-run",
		"--ctest build":                   "exactly one",
		"-L gpu":                          "need --ctest",
		"-R (":                            "-R",
		"-R absent":                       "no tests were selected",
		"stray":                           "stray",
		"-- -x":                           "only --pytest",
		"--rules cut.json":                "cut.json:3",
		"--profile cut.json":              "cut.json:3",
		"--junit .":                       "--junit",
		"--output-dir tests.txt":          "--output-dir",
	} {
		testenv.WantText(t, p.run(2, strings.Fields(args)...).Stderr, want)
	}
	if _, err := os.Stat(p.path("ran")); err == nil {
		t.Error("a test ran")
	}
}
