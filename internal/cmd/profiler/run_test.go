package profiler

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

// project is a folder on a simulated machine. A context on its cards costs 128 MiB.
type project struct {
	*testenv.Machine
	t   *testing.T
	dir string
}

func newProject(t *testing.T, settings ...testenv.Setting) project {
	t.Parallel()
	return project{testenv.NewMachine(t, settings...), t, t.TempDir()}
}

// write creates a file in which WORK stands for the workload program.
func (p project) write(name, text string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(strings.ReplaceAll(text, "WORK ", p.Workload+" ")), 0o666); err != nil {
		p.t.Fatal(err)
	}
}

// read returns "" for a missing file.
func (p project) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(data)
}

func (p project) tool(name string, args ...string) *exec.Cmd {
	command := p.Command(testenv.Tool(p.t, name), args...)
	command.Dir = p.dir
	return command
}

func (p project) profiler(status int, args ...string) string {
	p.t.Helper()
	return outputOf(p.Run(p.tool("profiler", args...)).Want(status))
}

func outputOf(result testenv.Result) string { return result.Stdout + result.Stderr }

func load(t *testing.T, dir string) *profile.Profile {
	t.Helper()
	p, err := profile.Load(filepath.Join(dir, defaultProfile))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func briefs(t *testing.T, dir string) map[string]string {
	t.Helper()
	briefs := map[string]string{}
	for name, test := range load(t, dir).Tests {
		size := "unknown"
		if peak, known := test.Peak(); known {
			size = fmt.Sprintf("%d MiB x%d", peak, test.GPUs)
		}
		briefs[name] = strings.TrimSuffix(fmt.Sprintf("%s, %d runs, %s", size, len(test.Runs), test.Failure), ", ")
	}
	return briefs
}

func wantProfile(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, briefs(t, dir)); diff != "" {
		t.Errorf("the profile (-want +got):\n%s", diff)
	}
}

func TestMeasuresWithEveryDriver(t *testing.T) {
	t.Parallel()
	for name, driver := range testenv.Drivers {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, driver, testenv.AwaitReading)
			p.write("tests", "cpu\ttrue\n"+
				"tree\tWORK [ alloc=300MiB meet=2:$$ ] alloc=100MiB meet=2:$$ join\n"+
				"pair\tWORK need=2 alloc-each=500MiB\n")
			p.profiler(0, "run", "--commands", "tests", "--runs", "2")
			wantProfile(t, p.dir, map[string]string{"cpu": "0 MiB x0, 2 runs", "tree": "656 MiB x1, 2 runs", "pair": "628 MiB x2, 2 runs"})
		})
	}
}

func TestMeasuresOnUnusualMachines(t *testing.T) {
	t.Parallel()
	const measured = "428 MiB x1, 2 runs"
	for name, c := range map[string]struct {
		settings []testenv.Setting
		resident bool
		want     string
	}{
		"a display server":           {[]testenv.Setting{testenv.Cards("16GiB"), testenv.HostPIDs}, true, measured},
		"memory that is freed late":  {[]testenv.Setting{"GPUCI_SIM_FAULTS=late-free ms=200"}, false, measured},
		"MIG":                        {[]testenv.Setting{testenv.Cards("16GiB:mig=2")}, false, measured},
		"no utilisation":             {[]testenv.Setting{"GPUCI_SIM_FAULTS=unsupported call=nvmlDeviceGetUtilizationRates"}, false, measured},
		"an integrated GPU":          {[]testenv.Setting{testenv.Cards("16GiB:integrated")}, false, measured},
		"that has no figures at all": {[]testenv.Setting{testenv.Cards("16GiB:integrated"), testenv.NotAvailable}, false, "unknown, 2 runs"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.settings...)
			if c.resident {
				p.Hold("display", "alloc=20MiB")
			}
			p.write("tests", "a\tWORK alloc=300MiB hold=800ms\n")
			p.profiler(0, "run", "--commands", "tests", "--runs", "2")
			wantProfile(t, p.dir, map[string]string{"a": c.want})
		})
	}
}

func TestALostGPUIsNotHeldAgainstTheTest(t *testing.T) {
	p := newProject(t, testenv.Cards("16GiB"))
	p.write("tests", "a\tWORK alloc=300MiB hold=400ms wait=mended\n")
	run := []string{"run", "--commands", "tests", "--runs", "1"}
	first := p.Start(p.tool("profiler", run...))
	p.WaitFor("the test", func(r *testenv.Record) bool { return len(r.Live()) > 0 })
	p.SetFaults(testenv.Lost(0))
	if first.Wait().Want(3); p.read(defaultProfile) != "" {
		t.Errorf("it wrote a profile:\n%s", p.read(defaultProfile))
	}
	p.SetFaults()
	p.write("mended", "")
	p.profiler(0, run...)
	wantProfile(t, p.dir, map[string]string{"a": "428 MiB x1, 1 runs"})
}

func TestFiguresOfFiveRuns(t *testing.T) {
	p := newProject(t, testenv.AwaitReading)
	p.write("tests", "spike\tWORK context alloc=2GiB free\n")
	p.profiler(0, "run", "--commands", "tests")
	p.write("tests", "busy\tWORK host=200MiB cpu=100ms busy=1s\n")
	p.profiler(0, "run", "--commands", "tests", "--runs", "1")
	wantProfile(t, p.dir, map[string]string{"spike": "2176 MiB x1, 5 runs", "busy": briefs(t, p.dir)["busy"]})
	busy := load(t, p.dir).Tests["busy"]
	if u := busy.Utilization; u == nil || u.GPUMean == 0 || u.GPUPeak < 80 || busy.Seconds < 1 || busy.CPUSeconds < 0.1 || busy.HostMemoryMiB < 200 {
		t.Errorf("got %+v with %+v", busy, u)
	}
	table := p.profiler(0, "show", "--sort", "memory")
	testenv.WantText(t, table, "PEAK MiB", " 2176 ", "2 tests on Simulated", "method device")
	if strings.Index(table, "spike") > strings.Index(table, "busy") {
		t.Errorf("the largest test is not first:\n%s", table)
	}
}

func TestLaterRunsGetOnlyTheCardsTheyNeedAndRunTogether(t *testing.T) {
	p := newProject(t, testenv.AwaitReading)
	// With one card, each waits for the other.
	const script = "\tWORK uuids >>$GPUCI_TEST_NAME; WORK alloc=10MiB $(tail -1 $GPUCI_TEST_NAME | grep -q , || echo meet=2:both)\n"
	p.write("tests", "a"+script+"b"+script)
	p.profiler(0, "run", "--commands", "tests", "--runs", "2")
	a, b := strings.Fields(p.read("a")), strings.Fields(p.read("b"))
	if len(a) != 2 || strings.Count(a[0], ",") != 1 || strings.Contains(a[1], ",") || a[1] == b[1] || p.Record().MostAtOnce() != 1 {
		t.Errorf("a saw %q and b saw %q:\n%v", a, b, p.Record())
	}
}

func TestATestThatMustSeeMoreCardsThanItTouchesKeepsThem(t *testing.T) {
	p := newProject(t, testenv.Cards("4x4GiB"), testenv.AwaitReading)
	p.write("tests", "quiet\tWORK need=2 alloc=100MiB\n"+
		"loud\tWORK card=2 alloc=100MiB\n"+
		"flaky\tWORK alloc=100MiB; echo >>count; test $(wc -l <count) != 2\n")
	testenv.WantText(t, p.profiler(1, "run", "--commands", "tests", "--runs", "2"), "quiet fails or does less with 1 card; trying 2")
	wantProfile(t, p.dir, map[string]string{
		"quiet": "228 MiB x2, 2 runs", "loud": "228 MiB x4, 2 runs", "flaky": "228 MiB x1, 2 runs, exit status 1",
	})
}

func TestGPUsNarrowsTheFirstRun(t *testing.T) {
	p := newProject(t, testenv.AwaitReading)
	p.write("tests", "all\tWORK alloc-each=10MiB\n")
	p.profiler(0, "run", "--commands", "tests", "--runs", "1", "--gpus", "1")
	wantProfile(t, p.dir, map[string]string{"all": "138 MiB x1, 1 runs"})
}

func TestFailuresAreRecorded(t *testing.T) {
	p := newProject(t)
	p.write("tests", "good\ttrue\nbad\techo the cause; exit 7\n")
	testenv.WantText(t, p.profiler(1, "run", "--commands", "tests"), "the cause", "bad failed: exit status 7")
	wantProfile(t, p.dir, map[string]string{"good": "0 MiB x0, 5 runs", "bad": "unknown, 1 runs, exit status 7"})
}

func TestFlagsAreSpeltAsForGPUCITest(t *testing.T) {
	p := newProject(t)
	p.write("tests", "a\ttrue\n")
	p.write("other.json", `{"version": 1, "tests": {"a": {}}}`)
	for _, args := range []string{"run --commands tests --runs 1 -j 1 --timeout 90", "merge other.json"} {
		result := p.Run(p.tool("profiler", append(strings.Fields(args), "--output", "-")...)).Want(0)
		if printed, err := profile.Decode("-", []byte(result.Stdout)); err != nil || len(printed.Tests) != 1 || p.read("-") != "" {
			t.Errorf("want a profile on standard output, and in no file: %v\n%v", err, result)
		}
	}
}

func TestSaysWhenItWaitsForAnotherJob(t *testing.T) {
	p := newProject(t)
	p.write("tests", "a\ttrue\n")
	other := p.Start(p.tool("wrapper", "--name", "other-job", "--", p.Workload, "print=holding", "wait"))
	other.Expect("holding")
	waiter := p.Start(p.tool("profiler", "run", "--commands", "tests", "--runs", "1"))
	waiter.Expect("other-job")
	other.Release()
	waiter.Wait().Want(0)
}

func TestResumesWhereItStopped(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			p := newProject(t)
			p.write("tests", "a\techo >>count; test $(wc -l <count) != 3 || exec WORK context forever\n")
			run := []string{"run", "--commands", "tests", "--runs", "4"}
			first := p.Start(p.tool("profiler", run...))
			p.WaitFor("the third run", func(r *testenv.Record) bool { return len(r.Live()) > 0 })
			testenv.WantText(t, p.profiler(2, run...), "another profiler")
			first.Signal(signal)
			if result := first.Wait(); result.Status == 0 || p.read(defaultProfile) != "" {
				t.Fatalf("an interrupted run must fail and write no profile: %v", result)
			}
			p.write(defaultProfile+".journal", p.read(defaultProfile+".journal")+`{"session": "cut sho`)
			testenv.WantText(t, p.profiler(0, run...), "Resuming", "2 runs")
			wantProfile(t, p.dir, map[string]string{"a": "0 MiB x0, 4 runs"})
			if _, err := os.Stat(filepath.Join(p.dir, defaultProfile+".journal")); err == nil || len(p.read("count")) != 5 {
				t.Errorf("the test ran %d times, and the journal gives %v", len(p.read("count")), err)
			}
		})
	}
}

func TestOnlyNewAndPrune(t *testing.T) {
	p := newProject(t)
	p.write(defaultProfile, `{"version": 1, "tests": {"old": {"peak_memory_mib": 9, "gpus": 1}, "gone": {}}}`)
	p.write("tests", "old\tfalse\nnew\ttrue\n")
	want := map[string]string{"old": "9 MiB x1, 0 runs", "new": "0 MiB x0, 1 runs", "gone": "unknown, 0 runs"}
	p.profiler(0, "run", "--commands", "tests", "--runs", "1", "--only-new")
	wantProfile(t, p.dir, want)
	p.profiler(0, "run", "--commands", "tests", "--only-new", "--prune")
	delete(want, "gone")
	wantProfile(t, p.dir, want)
}

func TestRefusalsLeaveTheProfileWhole(t *testing.T) {
	p := newProject(t)
	const before = `{"version": 1, "tests": {"a": {"peak_memory_mib": 9}}}`
	p.write(defaultProfile, before)
	p.write("tests", "a\ttouch ran\n")
	p.write("nameless", "a\ttrue\n\x00\n")
	p.write("cut.json", "{\n\"version\": 1,")
	for _, c := range []struct {
		env, args, want string
		status          int
	}{
		{"GPUCI_SIM_FAULTS=fail call=nvmlInit code=9", "--commands tests", "driver", 3},
		{"GPUCI_SIM_FAULTS=fail call=nvmlInit code=9", "--bazel //...", "driver", 3},
		{"CUDA_VISIBLE_DEVICES=", "--commands tests", "no GPU", 3},
		{"GPUCI_DISABLE=1", "--commands tests", "GPUCI_DISABLE", 2},
		{"A=", "--commands nameless", "nameless:2", 2},
		{"A=", "--commands tests --output cut.json", "cut.json:2", 2},
		{"A=", "--commands tests --output absent/profile.json", "absent/profile.json", 2},
		{"A=", "--commands tests --runs 0", "--runs", 2},
		{"A=", "--commands tests --gpus 3", "--gpus 3", 2},
		{"A=", "--commands tests --wrapper //w", "--wrapper needs --bazel", 2},
		{"A=", "--commands tests --bazel //...", "exactly one", 2},
		{"A=", "--bazel //a //b", `"//b"`, 2},
		{"A=", "--bazel //... -R x", "does not apply", 2},
		{"A=", "--bazel //... --resource-spec-file x", "does not apply", 2},
		{"A=", "--commands tests --timeout -1", "--timeout", 2},
	} {
		command := p.tool("profiler", append([]string{"run"}, strings.Fields(c.args)...)...)
		command.Env = p.Env(c.env)
		testenv.WantText(t, p.Run(command).Want(c.status).Stderr, c.want)
	}
	if files, _ := os.ReadDir(p.dir); p.read(defaultProfile) != before || len(files) != 4 {
		t.Errorf("files changed: %v", files)
	}
}
