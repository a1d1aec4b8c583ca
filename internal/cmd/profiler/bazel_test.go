package profiler

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/bazeltest"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

const (
	awkwardTarget = `quote"#[1]`
	skipScript    = "echo '<testsuite><testcase><skipped/></testcase></testsuite>' >$XML_OUTPUT_FILE"
	// linger gives tests that must not overlap the time to do so. No measurement depends on it.
	linger = " hold=200ms"
)

// bazelLoop takes one workspace through the whole loop, because a Bazel server is slow to start.
type bazelLoop struct {
	*bazeltest.Workspace
	t                        *testing.T
	profiler, ruler, wrapper string
	workload, steps          string
	scripts                  map[string]string
}

func TestUnderBazel(t *testing.T) {
	t.Parallel()
	// Inside the sandbox, this driver says that every process uses no memory.
	m := testenv.NewMachine(t, testenv.Cards("2x4GiB"), testenv.ZeroMemory, testenv.AwaitReading)
	l := &bazelLoop{
		Workspace: bazeltest.New(t, m), t: t, workload: m.Workload, steps: m.Dir,
		profiler: testenv.Tool(t, "profiler"), ruler: testenv.Tool(t, "ruler"), wrapper: testenv.Tool(t, "wrapper"),
	}
	l.writeSuite()
	l.profileSuite(m)
	l.addNewTest()
	l.failWithoutGPUCI()
	l.share()
	l.changeOneRule()
	l.mergeTestLogs()
	l.checkAttributes()
	l.checkNamesStayText()
	l.profileOddTests()
	l.profileWithEveryDriver()
}

func (l *bazelLoop) writeSuite() {
	// A phase can add steps to the tests through files, which Bazel does not see.
	extra := func(name string) string { return fmt.Sprintf(" $(cat %s/%s 2>/dev/null) ", l.steps, name) }
	l.scripts = map[string]string{
		"cpu":         "true",
		"whole":       l.workload + " alloc=3700MiB" + linger,
		"pair":        l.workload + " need=2 alloc-each=100MiB" + linger,
		awkwardTarget: l.workload + " alloc=50MiB",
	}
	for i := range 3 {
		l.scripts[fmt.Sprint("small", i)] = l.workload + " alloc=200MiB" + extra("small")
		l.scripts[fmt.Sprint("large", i)] = l.workload + " alloc=2500MiB" + linger + extra("large")
	}
	l.WriteTests("s", l.scripts)
	l.Write("gpu_profile.json", `{"version": 1, "tests": {}}`)
	l.rule()
}

func (l *bazelLoop) rule() { l.Run(l.ruler, "--output", "gpu_rules.bzl").Want(0) }

func (l *bazelLoop) setSteps(name, steps string) {
	if err := os.WriteFile(filepath.Join(l.steps, name), []byte(steps), 0o666); err != nil {
		l.t.Fatal(err)
	}
}

func (l *bazelLoop) freshMachine(settings ...testenv.Setting) *testenv.Machine {
	m := testenv.NewMachine(l.t, append(settings, testenv.Cards("2x4GiB"))...)
	l.Use(m)
	l.DeclareCapacity(l.wrapper)
	return m
}

func (l *bazelLoop) profileSuite(m *testenv.Machine) {
	l.Run(l.profiler, "run", "--bazel", "//s:all", "--runs", "2", "--bazel-command", l.Bazel).Want(0)
	want := map[string]string{
		"//s:cpu": "0 MiB x0, 2 runs", "//s:whole": "3828 MiB x1, 2 runs", "//s:pair": "228 MiB x2, 2 runs", "//s:" + awkwardTarget: "178 MiB x1, 2 runs",
	}
	for i := range 3 {
		want[fmt.Sprint("//s:small", i)], want[fmt.Sprint("//s:large", i)] = "328 MiB x1, 2 runs", "2628 MiB x1, 2 runs"
	}
	wantProfile(l.t, l.Dir, want)
	if most := m.Record().MostAtOnce(); most != 1 {
		l.t.Errorf("%d tests were on one card while profiled", most)
	}
	l.rule()
}

func (l *bazelLoop) addNewTest() {
	l.scripts["new"] = l.workload + " alloc-each=10MiB" + linger
	l.scripts["skips"] = skipScript
	l.WriteTests("s", l.scripts)
}

func (l *bazelLoop) failWithoutGPUCI() {
	m := l.freshMachine()
	// A large test that gets its memory keeps it until some test has been refused.
	l.setSteps("large", "wait="+m.Dir+"/refused")
	bazel := m.Start(l.TestCommand("//s:all", "--jobs=20", "--local_test_jobs=20"))
	m.WaitFor("a test out of memory", func(r *testenv.Record) bool { return len(r.OOMs()) > 0 })
	m.Run(m.Command("touch", m.Dir+"/refused")).Want(0)
	bazel.Wait().Want(3)
	l.setSteps("large", "")
}

func (l *bazelLoop) sharedRun(args ...string) string {
	return outputOf(l.Test(append([]string{"--jobs=20", "--run_under=" + l.wrapper}, args...)...).Want(0))
}

func (l *bazelLoop) share() {
	m := l.freshMachine(testenv.AwaitReading)
	// Three tests on two cards wait for each other. They go first, because a test that is queued
	// between them could keep the last one out for good.
	l.setSteps("small", "meet=3:"+m.Dir+"/together")
	l.sharedRun("//s:small0", "//s:small1", "//s:small2")
	l.setSteps("small", "")
	output := l.sharedRun("//s:all", "--nocache_test_results")
	if !regexp.MustCompile(`\d+ \w+-sandbox`).MatchString(output) {
		l.t.Errorf("the tests did not run in a sandbox:\n%s", output)
	}
	wantSafeSharing(l.t, m.Record(), "//s:")
}

func (l *bazelLoop) changeOneRule() {
	l.Write("gpu_overrides.txt", "//s:small1 memory=1GiB # reserves far too much\n")
	l.rule()
	var ran []string
	for _, match := range regexp.MustCompile(`(?m)^(//\S+) +PASSED`).FindAllStringSubmatch(l.sharedRun("//s:all"), -1) {
		ran = append(ran, match[1])
	}
	if !slices.Equal(ran, []string{"//s:small1"}) {
		l.t.Errorf("after one rule changed, these tests were not cached: %q", ran)
	}
}

func (l *bazelLoop) mergeTestLogs() {
	testenv.WantText(l.t, outputOf(l.Run(l.profiler, "merge", "bazel-testlogs").Want(0)), "12 records", "2 new", "oversized    //s:small1")
	if got := briefs(l.t, l.Dir); got["//s:new"] != "138 MiB x2, 1 runs" || got["//s:skips"] != "unknown, 1 runs" {
		l.t.Errorf("the new tests' ordinary runs gave %q", got)
	}
}

func (l *bazelLoop) checkAttributes() {
	l.Write("attrs/several.bzl", `
load("//:script.bzl", "script_test")
def several_tests(name, **kwargs):
    script_test(name = name + "_gpu", **kwargs)
`)
	l.Write("attrs/BUILD", `
load(":several.bzl", "several_tests")
load("//:gpu_rules.bzl", "gpu_test", "gpu_test_attrs")
load("//:script.bzl", "script_test")
RULES = {"card_memory_mib": 4032, "version": 1, "tests": {
    "//attrs:pair": {"gpus": 2, "group": "shared", "memory_mib": 256},
    "//attrs:whole": {"gpus": 1, "group": "exclusive", "memory_mib": 0},
    "//attrs:cpu": {"gpus": 0, "group": "cpu", "memory_mib": 0},
    "//attrs:uneven": {"cards_mib": [900, 100], "cpus": 0.25, "gpus": 2, "group": "shared", "memory_mib": 900, "seconds": 8},
    "//attrs:shards": {"gpus": 1, "group": "shared", "memory_mib": 900, "shards": [
        {"gpus": 1, "group": "shared", "memory_mib": 900}, {"gpus": 0, "group": "cpu", "memory_mib": 0}]},
}}
[print("ATTRS", json.encode(attrs)) for attrs in [
    gpu_test_attrs("pair", RULES, group_properties = {"shared": {"GPUs": "{gpus}x{memory_mib}"}}, env = {"A": "1"}, tags = ["own"], cpus = 0.5),
    gpu_test_attrs("whole", RULES, exec_properties = {"test.pool": "mine"}, tags = ["resources:gpu_mib:7"]),
    gpu_test_attrs("cpu", RULES, env = None),
    gpu_test_attrs("new", RULES),
    gpu_test_attrs("uneven", RULES | {"remote_pools": False}),
    gpu_test_attrs("shards", RULES, group_properties = {}, shard_count = 2),
]]
gpu_test(several_tests, name = "several", script = "true")
gpu_test(script_test, name = "selects", script = "test $A$GPUCI_GPUS = 1all", env = select({"//conditions:default": {"A": "1"}}))
`)
	output := outputOf(l.Test("//attrs:all", "//s:all", "--run_under="+l.wrapper, "--test_tag_filters=gpu-exclusive,-resources:gpu_cards:1").Want(0))
	testenv.WantText(l.t, output, "//attrs:selects ", "//s:new ", "of 4 tests", "the rules lack //attrs:several,")
	testenv.WantText(l.t, l.Read("bazel-testlogs/attrs/selects/test.log"), "because the rules lack it")
	testenv.WantText(l.t, l.Read("bazel-testlogs/attrs/several_gpu/test.log"), "looked for the rule of //attrs:several:")
	var got []string
	for line := range strings.Lines(output) {
		if _, attrs, ok := strings.Cut(strings.TrimSpace(line), "ATTRS "); ok {
			got = append(got, strings.ReplaceAll(attrs, `"`, ""))
		}
	}
	if diff := cmp.Diff([]string{
		"{env:{A:1,GPUCI_GPUS:2,GPUCI_GROUP:shared,GPUCI_MEMORY:256MiB},exec_properties:{test.GPUs:2x256},name:pair," +
			"tags:[own,gpu-shared,resources:gpu_mib:512,resources:gpu_slots:1,resources:cpu:0.5]}",
		"{env:{GPUCI_GPUS:1,GPUCI_GROUP:exclusive},exec_properties:{test.pool:mine},name:whole," +
			"tags:[resources:gpu_mib:7,gpu-exclusive,resources:gpu_cards:1,resources:gpu_slots:1]}",
		"{exec_properties:{test.pool:gpu-cpu},name:cpu,tags:[gpu-cpu]}",
		"{env:{GPUCI_GPUS:all,GPUCI_GROUP:exclusive,GPUCI_NO_RULE://attrs:new},exec_properties:{test.pool:gpu-exclusive},name:new,tags:[gpu-exclusive,resources:gpu_slots:1000]}",
		"{env:{GPUCI_CARD_MEMORY:900MiB,100MiB,GPUCI_GPUS:2,GPUCI_GROUP:shared,GPUCI_MEMORY:900MiB,GPUCI_SECONDS:8},exec_properties:{},name:uneven," +
			"tags:[gpu-shared,resources:gpu_mib:1000,resources:gpu_slots:1,resources:cpu:0.25]}",
		"{env:{GPUCI_GPUS:1,GPUCI_GROUP:shared,GPUCI_MEMORY:900MiB,GPUCI_SHARD_RULES:shared:1:900,cpu:0:0},exec_properties:{},name:shards,shard_count:2," +
			"tags:[gpu-shared,resources:gpu_mib:450,resources:gpu_slots:0.5]}",
	}, got); diff != "" {
		l.t.Error(diff)
	}
}

func (l *bazelLoop) checkNamesStayText() {
	names := []string{`"), fail("x`, "#hash", "%s {gpus}", `back\slash\`, "line\nbreak\r\x001\x7f", "é✓"}
	p := profile.New()
	for _, name := range names {
		p.Tests[name] = profile.Test{}
	}
	if err := p.Save(filepath.Join(l.Dir, "names.json")); err != nil {
		l.t.Fatal(err)
	}
	l.Run(l.ruler, "--profile", "names.json", "--overrides", os.DevNull, "--output", "names.bzl").Want(0)
	l.Write("names/write.bzl", `
load("//:names.bzl", "GPU_RULES")
def _write(ctx):
    ctx.actions.write(ctx.outputs.out, "|".join(GPU_RULES["tests"].keys()))
write = rule(_write, attrs = {"out": attr.output()})
`)
	l.Write("names/BUILD", "load(':write.bzl', 'write')\nwrite(name = 'names', out = 'names.txt')")
	l.Run(l.Bazel, "build", "//names").Want(0)
	if diff := cmp.Diff(names, strings.Split(l.Read("bazel-bin/names/names.txt"), "|")); diff != "" {
		l.t.Errorf("Starlark reads other names: %s", diff)
	}
}

func (l *bazelLoop) profileOddTests() {
	l.Write("gpu_profile.json", "")
	l.Write("odd/BUILD", fmt.Sprintf(`
load("//:script.bzl", "script_test")
script_test(name = "fails", script = "echo the cause; exit 7")
script_test(name = "manual", script = "true", tags = ["manual"])
script_test(name = "skips", script = %q)
script_test(name = "shards", script = "touch $TEST_SHARD_STATUS_FILE; %s alloc=$((TEST_SHARD_INDEX + 1))00MiB", shard_count = 2)
`, skipScript, l.workload))
	run := []string{"run", "--runs", "1", "--bazel-command", l.Bazel, "--bazel"}
	odd := []string{"//odd:all"}
	if _, err := os.Stat("/usr/bin/zip"); err == nil {
		odd = append(odd, "--", "--zip_undeclared_test_outputs")
	}
	result := l.Run(l.profiler, append(run, odd...)...).Want(1)
	testenv.WantText(l.t, result.Stderr, "the cause", "//odd:fails failed: exit status 7")
	wantProfile(l.t, l.Dir, map[string]string{
		"//odd:fails": "unknown, 1 runs, exit status 7", "//odd:skips": "unknown, 1 runs", "//odd:shards": "328 MiB x1, 2 runs",
	})
	testenv.WantText(l.t, l.Run(l.profiler, append(run, "//odd:absent")...).Want(2).Stderr, "--bazel //odd:absent", "no such target")
}

// The simulated driver takes its behaviour from the environment, so each test can have its own.
func (l *bazelLoop) profileWithEveryDriver() {
	build, want := "load('//:script.bzl', 'script_test')\n", map[string]string{}
	const meet = " meet=2:$TEST_TMPDIR/both "
	for name, driver := range testenv.Drivers {
		variable, value, _ := strings.Cut(string(driver), "=")
		script := fmt.Sprintf("test $%s && %s [ alloc=300MiB%s] alloc=100MiB%[3]sjoin", variable, l.workload, meet)
		build += fmt.Sprintf("script_test(name = %q, script = %q, env = {%q: %q})\n", name, script, variable, value)
		want["//drivers:"+name] = "656 MiB x1, 1 runs"
	}
	l.Write("drivers/BUILD", build)
	l.Run(l.profiler, "run", "--runs", "1", "--bazel-command", l.Bazel, "--bazel", "//drivers:all", "--prune").Want(0)
	wantProfile(l.t, l.Dir, want)
}
