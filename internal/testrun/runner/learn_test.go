package runner_test

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// groups returns how each test ran at its first attempt of the latest run.
func (p *project) groups() map[string]string {
	got := map[string]string{}
	for _, test := range p.results().Tests {
		switch {
		case len(test.Records) == 0:
		case test.Records[0].Pooled:
			got[test.Name] = "pooled"
		default:
			got[test.Name] = string(test.Records[0].Group)
		}
	}
	return got
}

func (p *project) wantGroups(want map[string]string) {
	p.t.Helper()
	if diff := cmp.Diff(want, p.groups()); diff != "" {
		p.t.Errorf("groups (-want +got):\n%s", diff)
	}
}

// testUntilMeasured runs the suite until a run finds every test measured. On a busy machine, a test
// that runs beside others can end before any process list has shown it, and is then measured again.
func (p *project) testUntilMeasured(args ...string) {
	p.t.Helper()
	const mostRuns = 10
	for range mostRuns {
		measuresAlone := p.awaitsMeasuringAlone()
		if !strings.Contains(p.test(0, args...).Stderr, "Measuring") && !measuresAlone {
			return
		}
	}
	p.t.Fatalf("some tests are still not measured after %d runs", mostRuns)
}

// awaitsMeasuringAlone reports whether the next run measures a test alone, which it does not announce.
// That follows a run in which no process list showed any test.
func (p *project) awaitsMeasuringAlone() bool {
	files, err := fs.Glob(os.DirFS(p.path(".")), ".gpuci_cache/v1/*.tsv")
	p.must(err)
	return slices.ContainsFunc(files, func(file string) bool { return strings.Contains(p.read(file), `"measure_alone":true`) })
}

func TestFirstRunSharesAndTheSecondHasBudgets(t *testing.T) {
	p := newProject(t, "2x16GiB")
	// They end only once both run at once.
	p.commands(
		"a\t$W alloc=1GiB meet=2:all hold=1s env=CUDA_VISIBLE_DEVICES env=CUDA_DEVICE_ORDER env=MASTER_PORT",
		"b\t$W alloc=3GiB meet=2:all hold=1s env=CUDA_VISIBLE_DEVICES env=MASTER_PORT",
	)
	testenv.WantText(t, p.test(0, "--jobs", "2").Stderr, "Measuring 2 new tests")
	p.wantGroups(map[string]string{"a": "pooled", "b": "pooled"})
	a, b := p.read("gpuci-results/logs/a.log"), p.read("gpuci-results/logs/b.log")
	testenv.WantText(t, a+b, "CUDA_VISIBLE_DEVICES=0,1\n", "CUDA_VISIBLE_DEVICES=1,0\n", "CUDA_DEVICE_ORDER=PCI_BUS_ID")
	if port := regexp.MustCompile(`MASTER_PORT=\d+\n`).FindString(a); port == "" || strings.Contains(b, port) {
		t.Errorf("the tests did not get a port each:\n%s%s", a, b)
	}
	p.testUntilMeasured("--jobs", "2")
	p.wantGroups(map[string]string{"a": "shared", "b": "shared"})
	if budget := p.result("b").Records[0].BudgetMiB; budget < 3200 || budget > 3600 {
		t.Errorf("a peak of 3200 MiB got a budget of %d MiB", budget)
	}
	if _, err := os.Stat(p.path("gpu_profile.json")); err == nil {
		t.Error("gpuci test wrote a profile")
	}
}

func TestNewTestsThatUseNoGPUJoinTheCPUGroup(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("a\t$W meet=2:both", "b\t$W meet=2:both")
	p.testUntilMeasured("--jobs", "2")
	p.wantGroups(map[string]string{"a": "cpu", "b": "cpu"})
}

func TestNewTestsRunAloneWhereTheyMust(t *testing.T) {
	for name, c := range map[string]struct{ env, args []string }{
		"the user asks":      {args: []string{"--measure-alone"}},
		"one process a card": {env: []string{string(testenv.Cards("16GiB:exclusive-process"))}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "16GiB")
			p.env = append(p.env, c.env...)
			p.commands(alike(map[string]rules.Rule{}, "t", 3, cpu, "$W alloc=1GiB hold=100ms")...)
			p.test(0, c.args...)
			if most := p.Record().MostAtOnce(); most != 1 || len(p.results().Records()) != 3 {
				t.Errorf("%d tests ran at once, in %d attempts", most, len(p.results().Records()))
			}
		})
	}
}

func TestEveryKindOfDriverEndsUpSharing(t *testing.T) {
	for name, setting := range testenv.Drivers {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "4GiB")
			p.env = append(p.env, string(setting))
			p.commands("a\t$W alloc=1GiB hold=1s", "b\t$W alloc=1GiB hold=1s")
			p.testUntilMeasured()
			p.test(0) // Where the process list is blind, the run before this one measured them alone.
			p.wantGroups(map[string]string{"a": "shared", "b": "shared"})
		})
	}
}

func TestNoTestIsGivenTwoMIGInstances(t *testing.T) {
	p := newProject(t, "16GiB:mig=2")
	p.testfile(`add_test(a $ENV{W} alloc=1GiB meet=2:both hold=500ms)
		add_test(b $ENV{W} alloc=1GiB meet=2:both hold=500ms)
		add_test(pair $ENV{W} need=2)
		set_tests_properties(pair PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)`)
	p.testUntilMeasured("--jobs", "3", "--cpus", "4")
	p.wantGroups(map[string]string{"a": "shared", "b": "shared", "pair": "cpu"})
	p.wantResult("pair", suite.Skipped, "", 1)
}

func TestFirstRunKeepsOtherJobsSafe(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("new\t$W alloc=1GiB touch=up wait=done")
	running := p.Start(p.gpuci())
	p.WaitFor("the test", func(r *testenv.Record) bool { return len(r.Live()) > 0 })
	p.Run(p.command(testenv.Tool(t, "wrapper"), "--max-wait", "100ms", "--memory", "256MiB", "--", "true")).Want(125)
	p.write("done", "")
	running.Wait().Want(0)
}

func TestInterruptedRunStillLearns(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("first\t$W alloc=1GiB hold=1s", "second\t$W wait=go")
	running := p.Start(p.gpuci("--jobs", "1"))
	running.Expect("PASS")
	running.Signal(syscall.SIGINT)
	running.Wait().Want(3)
	p.write("go", "")
	p.test(0)
	p.wantGroups(map[string]string{"first": "shared", "second": "pooled"})
}

func TestOnlyAWholeRunForgets(t *testing.T) {
	p := newProject(t, "4GiB")
	both := []string{"a\ttrue", "b\ttrue"}
	p.commands(both...)
	p.testUntilMeasured()
	p.test(0, "-R", "a")
	p.test(0, "--shard", "1/2")
	if said := p.test(0).Stderr; strings.Contains(said, "Measuring") {
		t.Errorf("a filtered run made the cache forget:\n%s", said)
	}
	p.write("tests.txt", both[0])
	p.test(0)
	p.write("tests.txt", strings.Join(both, "\n"))
	testenv.WantText(t, p.test(0).Stderr, "Measuring 1 new test.")
}

func TestLastFailuresGoFirstAndCanBeRerun(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands("long\techo long >>order; $W hold=200ms", "bad\techo bad >>order; test -e mended")
	p.test(1, "--jobs", "1")
	p.write("order", "")
	p.test(1, "--jobs", "1")
	if order := p.read("order"); order != "bad\nlong\n" {
		t.Errorf("the order was %q", order)
	}
	p.write("mended", "")
	p.test(0, "--rerun-failed")
	p.wantVerdicts(verdicts{"bad": suite.Passed})
	testenv.WantText(t, p.test(0, "--rerun-failed").Stderr, "runs them all")
	p.wantVerdicts(verdicts{"bad": suite.Passed, "long": suite.Passed})
}

func TestLaptopRunsTheSuiteInParallel(t *testing.T) {
	if gpu.HardwarePresent() {
		testenv.Skip(t, "no-laptop", "this machine has NVIDIA hardware")
	}
	p := newProject(t, "4GiB")
	p.commands("a\tsh meet.sh a b", "b\tsh meet.sh b a")
	p.write("meet.sh", `touch $1; until [ -e $2 ]; do sleep 0.01; done`)
	withDriver := slices.Clone(p.env)
	p.env = append(p.env, "LD_LIBRARY_PATH=")
	testenv.WantText(t, p.test(0, "--jobs", "2").Stderr, "no NVIDIA GPU")
	if first := p.result("a").Records[0]; first.Method != record.Unmeasured {
		t.Errorf("it was measured by %s", first.Method)
	}
	p.env = append(p.env, "GPUCI_DRIVER=real")
	testenv.WantText(t, p.test(3).Stderr, "GPUCI_DRIVER=real")

	p.env = withDriver
	p.test(0, "--jobs", "2")
	p.wantGroups(map[string]string{"a": "pooled", "b": "pooled"})
	p.SetFaults(testenv.Fail("nvmlInit", 18))
	testenv.WantText(t, p.test(3).Stderr, "nvmlInit")
}

func TestShardsAddUpWhateverTheirCachesHold(t *testing.T) {
	p := newProject(t, "4GiB")
	var lines []string
	for i := range 9 {
		lines = append(lines, fmt.Sprintf("t%d\techo t%[1]d >>ran; $W hold=%dms", i, 30*i))
	}
	p.commands(lines...)
	p.test(0, "--cache", "1", "--output-dir", "warm")
	p.write("ran", "")
	for _, shard := range []string{"1", "2", "3"} {
		p.test(0, "--shard", shard+"/3", "--cache", shard)
	}
	if ran := slices.Sorted(slices.Values(strings.Fields(p.read("ran")))); strings.Join(ran, " ") != "t0 t1 t2 t3 t4 t5 t6 t7 t8" {
		t.Errorf("these ran: %v", ran)
	}
	join := func(status int, paths ...string) testenv.Result {
		return p.Run(p.command(testenv.Tool(t, "gpuci"), append([]string{"run", "report"}, paths...)...)).Want(status)
	}
	shard := func(i int) string { return fmt.Sprintf("gpuci-results/shard-%d-of-3/results.json", i) }
	testenv.WantText(t, join(0, "gpuci-results").Stdout, "9 passed")
	testenv.WantText(t, join(0, shard(2)).Stderr, "only shard 2 of 3")
	testenv.WantText(t, join(2, shard(1), shard(3)).Stderr, "shard 2 of 3 is missing")
	testenv.WantText(t, join(2, shard(1), shard(2), shard(2)).Stderr, "both shard 2")
	testenv.WantText(t, join(2, shard(1), shard(2), "warm").Stderr, "not the results of a whole shard")
	p.test(0, "--shard", "3/3", "-E", "t0")
	testenv.WantText(t, join(2, "gpuci-results").Stderr, "divided the suite differently")
}

func TestShardsAgreeThoughNamesHoldAddresses(t *testing.T) {
	p := newProject(t, "4GiB")
	p.commands()
	for shard, bytes := range map[string][2]string{"1/2": {"10", "20"}, "2/2": {"F0", "30"}} {
		p.write("tests.txt", fmt.Sprintf("T/1-byte object <%s>\techo a >>ran\nT/1-byte object <%s>\techo b >>ran", bytes[0], bytes[1]))
		p.test(0, "--shard", shard)
	}
	if ran := p.read("ran"); ran != "a\nb\n" && ran != "b\na\n" {
		t.Errorf("these ran: %q", ran)
	}
	p.Run(p.command(testenv.Tool(t, "runner"), "report", "gpuci-results")).Want(0)
}

func TestBadUsageOfTheTestCommand(t *testing.T) {
	p := newProject(t, "4GiB")
	testenv.WantText(t, p.test(2).Stderr, "exactly one of")
	p.commands("touch ran")
	p.write("cut.json", "{\n\"version\": 1,\n\"tests\": {")
	for args, want := range map[string]string{
		"--repeat 0":               "--repeat",
		"--repeat after-timeout:2": "until-fail:N",
		"--retries -1":             "--retries",
		"--confirm-limit 0":        "--confirm-limit",
		"--confirm --no-retry":     "contradict",
		"--cache=":                 "--cache is empty",
		"--profile absent.json":    "absent.json",
		"--profile cut.json":       "cut.json",
		"--overrides absent.yaml":  "absent.yaml",
	} {
		testenv.WantText(t, p.test(2, strings.Fields(args)...).Stderr, want)
	}
	p.env = append(p.env, "GPUCI_DRIVER=fake")
	testenv.WantText(t, p.test(2).Stderr, "GPUCI_DRIVER")
	if _, err := os.Stat(p.path("ran")); err == nil {
		t.Error("a test ran")
	}
}
