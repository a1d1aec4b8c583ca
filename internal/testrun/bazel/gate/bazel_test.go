package gate_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/metadata"

	"github.com/gpuci/gpuci/internal/testing/bazeltest"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/bazel/lookup"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
)

// project is one workspace that all the steps share, because a Bazel server is slow to start.
type project struct {
	*bazeltest.Workspace
	t     *testing.T
	m     *testenv.Machine
	gpuci string
}

func TestUnderBazel(t *testing.T) {
	m := testenv.NewMachine(t, testenv.Cards("4GiB"))
	p := &project{Workspace: bazeltest.New(t, m), t: t, m: m, gpuci: testenv.Tool(t, "gpuci")}
	p.learnsAndThenPacks()
	p.keepsWaitsOffTheClock()
	p.givesBazelsVerdicts()
	p.confirmsAlone()
	p.failsFastOnlyForALastingFailure()
	p.forwardsToTheProjectsCache()
	p.standsInForBazel()
	p.stopsOnInterrupt()
	p.outlivesTheGate()
}

// declare writes a package with one test for each line: NAME|ATTRIBUTES|SCRIPT. In a script, RUN is the
// workload and DIR a folder that all tests share.
func (p *project) declare(pkg string, tests ...string) {
	build := "load('//:script.bzl', 'script_test')\n"
	for _, test := range tests {
		parts := strings.SplitN(strings.NewReplacer("RUN", p.m.Workload, "DIR", p.m.Dir).Replace(test), "|", 3)
		build += fmt.Sprintf("script_test(name = %q, script = %q, %s)\n", parts[0], parts[2], parts[1])
	}
	p.Write(pkg+"/BUILD", build)
}

func (p *project) arguments(pattern string, bazelFlags ...string) []string {
	return append([]string{"test", "--bazel", pattern, "--bazel-command", p.Bazel, "--", "--sandbox_add_mount_pair=/tmp"}, bazelFlags...)
}

func (p *project) test(status int, pattern string, bazelFlags ...string) (output string) {
	p.t.Helper()
	result := p.Run(p.gpuci, p.arguments(pattern, bazelFlags...)...).Want(status)
	return result.Stdout + result.Stderr
}

func (p *project) results() map[string]report.Result {
	p.t.Helper()
	run, err := report.Load(filepath.Join(p.Dir, "gpuci-results", "results.json"))
	if err != nil {
		p.t.Fatal(err)
	}
	byName := map[string]report.Result{}
	for _, result := range run.Tests {
		_, name, _ := strings.Cut(result.Name, ":")
		byName[name] = result
	}
	return byName
}

// wantResults compares each test's verdict, its marks, and how each of its processes ran.
func (p *project) wantResults(output string, want map[string]string) {
	p.t.Helper()
	got := map[string]string{}
	for name, result := range p.results() {
		words := []string{string(result.Verdict), string(result.Confirmation), map[bool]string{true: "flaky"}[result.Flaky]}
		var processes []string
		for _, r := range result.Records {
			peak, _ := r.PeakMiB()
			processes = append(processes, fmt.Sprint(map[bool]record.Group{true: "pooled", false: r.Group}[r.Pooled], ":", peak))
		}
		slices.Sort(processes)
		got[name] = strings.Join(strings.Fields(strings.Join(append(words, processes...), " ")), " ")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Fatalf("results (-want +got):\n%s\n%s", diff, output)
	}
}

func (p *project) touch(name string) {
	if err := os.WriteFile(filepath.Join(p.m.Dir, name), nil, 0o666); err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) learnsAndThenPacks() {
	suite := func(steps string) {
		p.declare("s", "cpu||true "+steps, "small||RUN alloc=200MiB hold=400ms "+steps, "manual|tags=['manual']|false",
			"shards|shard_count=2|touch $TEST_SHARD_STATUS_FILE; RUN alloc=100MiB hold=400ms "+steps)
	}
	suite("")
	p.wantResults(p.test(0, "//s:all"), map[string]string{"cpu": "passed pooled:0", "small": "passed pooled:328", "shards": "passed pooled:228 pooled:228"})
	p.wantResults(p.test(0, "//s:all"), map[string]string{"cpu": "passed", "small": "passed", "shards": "passed"})
	// These end only if all three are on the card together.
	suite("meet=3:DIR/together")
	p.test(0, "//s:all")
	if got := p.results()["shards"].Records; len(got) != 2 || got[0].Group != record.Shared || got[0].Shards != 2 {
		p.t.Errorf("the second time, the shards ran as %+v", got)
	}
}

// Three tests take turns on the card. If Bazel counted their waits, the last would take the whole time.
func (p *project) keepsWaitsOffTheClock() {
	p.declare("large", "a||RUN alloc=3GiB hold=1s", "b||RUN alloc=3GiB hold=1s", "c||RUN alloc=3GiB hold=1s")
	p.Write("overrides.txt", "//large:* memory=3300MiB # measured\n")
	arguments := p.arguments("//large:all", "--nocache_test_results", "--build_event_json_file=events.json")
	p.Run(p.gpuci, slices.Insert(arguments, 1, "--overrides", "overrides.txt")...).Want(0)
	var starts, ends []int64
	for _, result := range p.results() {
		start := result.Records[0].Start.UnixMilli()
		starts, ends = append(starts, start), append(ends, start+int64(1000*result.Seconds()))
	}
	whole := slices.Max(ends) - slices.Min(starts)
	durations := regexp.MustCompile(`"testAttemptDurationMillis":"(\d+)"`).FindAllStringSubmatch(p.Read("events.json"), -1)
	for _, match := range durations {
		if millis, _ := strconv.ParseInt(match[1], 10, 64); millis >= whole {
			p.t.Errorf("Bazel says that one test took %d ms, and all three took %d ms", millis, whole)
		}
	}
	if len(durations) != 3 {
		p.t.Errorf("the project's own event file has %d results", len(durations))
	}
}

func (p *project) givesBazelsVerdicts() {
	p.declare("odd",
		"flaky|flaky=True|RUN alloc=100MiB hold=400ms; test -e DIR/tried || { touch DIR/tried; false; }",
		"no_lookup|tags=['no-cache']|RUN alloc=100MiB hold=400ms",
		"incompatible|target_compatible_with=[':never']|false",
		"broken|data=[':fails_to_build']|true")
	p.Write("odd/BUILD", p.Read("odd/BUILD")+`
load("//:script.bzl", "failing_file")
failing_file(name = "fails_to_build")
constraint_setting(name = "setting")
constraint_value(name = "never", constraint_setting = ":setting")
`)
	p.wantResults(p.test(1, "//odd:all", "--keep_going"), map[string]string{
		"flaky": "passed flaky pooled:228 pooled:228", "no_lookup": "passed exclusive:228", "incompatible": "disabled", "broken": "not-run",
	})
	if output := p.test(2, "//odd:absent"); !strings.Contains(output, "no such target") {
		p.t.Errorf("a wrong pattern gave:\n%s", output)
	}
}

func (p *project) confirmsAlone() {
	p.declare("crowd",
		"victim||mkdir DIR/victim && first='meet=2:DIR/met exit=1'; RUN alloc=100MiB hold=400ms $first",
		"fails||mkdir DIR/fails && first=meet=2:DIR/met; RUN alloc=100MiB hold=400ms $first exit=7")
	p.Write("overrides.txt", "//crowd:* memory=1GiB # measured\n")
	result := p.Run(p.gpuci, slices.Insert(p.arguments("//crowd:all"), 1, "--overrides", "overrides.txt")...).Want(1)
	p.wantResults(result.String(), map[string]string{
		"victim": "passed passed-alone exclusive:228 shared:228", "fails": "failed confirmed exclusive:228 shared:228",
	})
}

// Each time, first fails beside other, which then runs until Bazel stops it.
func (p *project) failsFastOnlyForALastingFailure() {
	p.Write("overrides.txt", "//fast:* memory=1GiB # measured\n")
	for status, want := range []string{"passed passed-alone, passed", "failed confirmed, canceled"} {
		p.declare("fast",
			fmt.Sprintf("first||mkdir DIR/first%d || exit %[1]d; RUN alloc=100MiB meet=2:DIR/fast%[1]d exit=1", status),
			fmt.Sprintf("other||mkdir DIR/other%d || exit 0; RUN alloc=100MiB meet=2:DIR/fast%[1]d forever", status))
		arguments := p.arguments("//fast:all", "--execution_log_json_file=executed.json", "--profile=profile.json")
		output := p.Run(p.gpuci, slices.Insert(arguments, 1, "--overrides", "overrides.txt", "--fail-fast")...).Want(status).String()
		results := p.results()
		if got := fmt.Sprintf("%s %s, %s", results["first"].Verdict, results["first"].Confirmation, results["other"].Verdict); got != want {
			p.t.Errorf("got %q, want %q:\n%s", got, want, output)
		}
		// Only the main command ran both.
		testenv.WantText(p.t, p.Read("profile.json"), "Testing //fast:first", "Testing //fast:other")
	}
}

func (p *project) forwardsToTheProjectsCache() {
	listener, err := net.Listen("unix", filepath.Join(p.m.Dir, "cache"))
	if err != nil {
		p.t.Fatal(err)
	}
	asked := make(chan string, 10)
	cache, err := lookup.Serve(listener, lookup.Upstream{}, func(ctx context.Context, label, _ string) {
		asked <- fmt.Sprint(label, metadata.ValueFromIncomingContext(ctx, "x-key"))
	})
	if err != nil {
		p.t.Fatal(err)
	}
	defer cache.Close()
	p.declare("cached", "a||RUN alloc=100MiB hold=400ms")
	output := p.test(0, "//cached:a", "--remote_cache=unix:"+listener.Addr().String(), "--remote_header=x-key=sesame", "--noremote_upload_local_results")
	p.wantResults(output, map[string]string{"a": "passed pooled:228"})
	if len(asked) == 0 || <-asked != "//cached:a[sesame]" {
		p.t.Errorf("the project's cache was not asked with its key:\n%s", output)
	}
}

func (p *project) standsInForBazel() {
	p.declare("behind", "fails||exit 7")
	bazel := func(status int, args ...string) string {
		p.t.Helper()
		result := p.Run(p.gpuci, append([]string{"bazel", "--", p.Bazel}, args...)...).Want(status)
		return result.Stdout + result.Stderr
	}
	if output := bazel(3, "test", "//behind:fails", "--sandbox_add_mount_pair", "/tmp", "//s:cpu"); !strings.Contains(output, "1 test passes and 1 fails") {
		p.t.Errorf("Bazel's own summary is missing:\n%s", output)
	}
	p.Read(".gpuci_cache/results/results.json")
	bazel(1, "test", "//behind:absent")
}

func (p *project) stopsOnInterrupt() {
	p.declare("long", "a||RUN alloc=3GiB forever", "b||RUN alloc=3GiB forever")
	p.Write("overrides.txt", "//long:* memory=3300MiB # measured\n")
	running := p.m.Start(p.Command(p.gpuci, slices.Insert(p.arguments("//long:all"), 1, "--overrides", "overrides.txt")...))
	p.m.WaitFor("a test on the card", func(r *testenv.Record) bool { return len(r.Live()) == 1 })
	running.Signal(syscall.SIGINT)
	p.wantResults(running.Wait().Want(3).String(), map[string]string{"a": "canceled", "b": "canceled"})
	history := p.m.WaitFor("an empty card", func(r *testenv.Record) bool { return len(r.Live()) == 0 })
	if started := len(history.Of("//long:a")) + len(history.Of("//long:b")); started != 1 {
		p.t.Errorf("%d tests started, want only the one that ran before the interrupt", started)
	}
}

func (p *project) outlivesTheGate() {
	script := "||RUN alloc=3GiB wait=DIR/killed"
	p.declare("orphans", "a"+script, "b"+script, "c"+script)
	p.Write("overrides.txt", "//orphans:* memory=3300MiB # measured\n")
	// Bazel needs somewhere to write after gpuci has gone.
	arguments := slices.Insert(p.arguments("//orphans:all"), 1, "--overrides", "overrides.txt")
	running := p.m.Start(p.Command("sh", append([]string{"-c", `exec "$0" "$@" >output 2>&1`, p.gpuci}, arguments...)...))
	p.m.WaitFor("a test on the card", func(r *testenv.Record) bool { return len(r.Live()) == 1 })
	running.Signal(syscall.SIGKILL)
	p.touch("killed")
	p.m.WaitFor("Bazel's summary", func(*testenv.Record) bool { return strings.Contains(p.Read("output"), "Executed ") })
	if output := p.Read("output"); !strings.Contains(output, "3 tests pass") {
		p.t.Errorf("without the gate:\n%s", output)
	}
	if ooms := p.m.Record().OOMs(); len(ooms) > 0 {
		p.t.Errorf("tests ran out of memory: %v", ooms)
	}
}
