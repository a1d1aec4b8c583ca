package ruler

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rulegen"
	"github.com/gpuci/gpuci/internal/testrun/rulegen/format"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

var formats = map[string]format.Format{
	"json": format.JSON{}, "bazel": format.Bazel{}, "ctest": format.CTest{}, "paddle": format.Paddle{Classes: []int{4, 2}},
}

// awkwardNames would be code, or other names, if a format did not escape them.
var awkwardNames = []string{
	`"), fail("x`, `back\slash\`, "${HOME} @X@ $<1:y>", "semi;colon", "[open", "close]]", "a.c", "a|b(c)*+?", "#hash", "é✓", "tab\there", "line\nbreak",
}

// folder is a user's working folder.
type folder struct {
	*testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir()} }

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(name, text string) {
	f.Helper()
	if err := os.MkdirAll(filepath.Dir(f.path(name)), 0o777); err != nil {
		f.Fatal(err)
	}
	if err := os.WriteFile(f.path(name), []byte(text), 0o666); err != nil {
		f.Fatal(err)
	}
}

func (f folder) read(name string) string {
	f.Helper()
	data, err := os.ReadFile(f.path(name))
	if err != nil {
		f.Fatal(err)
	}
	return string(data)
}

// profile writes the profile of tests with the given peaks and one duration, on a 16,000 MiB card.
func (f folder) profile(seconds float64, peaks map[string]int64) {
	f.Helper()
	p := profile.New()
	for name, peak := range peaks {
		p.Tests[name] = profile.Test{Machine: profile.Machine{CardMemoryMiB: 16000}, PeakMiB: &peak, Seconds: seconds}
	}
	if err := p.Save(f.path("profile")); err != nil {
		f.Fatal(err)
	}
}

// ruler runs the command on the files "profile" and "rules", and returns all that it printed.
func (f folder) ruler(wantStatus int, args ...string) string {
	f.Helper()
	return run(f.T, wantStatus, append([]string{"--profile", f.path("profile"), "--output", f.path("rules")}, args...)...)
}

func run(t *testing.T, wantStatus int, args ...string) string {
	t.Helper()
	var output bytes.Buffer
	command := NewCommand()
	command.SetOut(&output)
	command.SetErr(&output)
	if status := cli.Run(command, args); status != wantStatus {
		t.Fatalf("%q: status %d, want %d\n%s", args, status, wantStatus, &output)
	}
	return output.String()
}

func TestVersion1FilesAlwaysLoad(t *testing.T) {
	want := map[string]string{
		"//nn:allreduce": "shared, 2112 MiB on each of 2 cards", "//nn:broken": "exclusive, all cards",
		"//nn:busy": "exclusive, one card", "//nn:conv": "shared, 544 MiB on one card", "//nn:huge": "exclusive, one card",
		"//nn:large": "shared, 7360 MiB on one card", "//nn:timing": "exclusive, one card",
		"//util:parse": "cpu, no reservation", "//util:random": "shared, 1024 MiB on one card",
	}
	for name, file := range map[string]string{"json": "rules.json", "bazel": "rules.bzl", "ctest": "rules.cmake"} {
		existing, err := format.Read(formats[name], "testdata/v1/"+file, nil)
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]string{}
		for test, rule := range existing.Rules.Tests {
			got[test] = rulegen.Describe(rule)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", file, diff)
		}
	}
	for extension, name := range map[string]string{"json": "json", "paddle": "paddle", "bzl": "bazel"} {
		run(t, 0, "--profile", "testdata/v1/profile.json", "--format", name, "--output", "testdata/v1/rules."+extension, "--check")
	}
}

func TestNoiseChangesNothingAndRealChangesAreStale(t *testing.T) {
	for name := range formats {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			// Two of the peaks lie at the edge of one of Paddle's classes, and cross it.
			f.profile(1, map[string]int64{"a": 1000, "under": 3800, "over": 3840, "half": 7650, "c": 0})
			testenv.WantText(t, f.ruler(1, "--format", name, "--check"), "stale")
			f.ruler(0, "--format", name)
			before := f.read("rules")

			f.profile(9, map[string]int64{"a": 1040, "under": 3840, "over": 3790, "half": 7600, "c": 0})
			f.ruler(0, "--format", name, "--check")
			f.ruler(0, "--format", name)
			if hasDurations := name != "paddle"; (f.read("rules") != before) != hasDurations {
				t.Errorf("noise gave:\n%s", cmp.Diff(before, f.read("rules")))
			}

			before = f.read("rules")
			f.profile(9, map[string]int64{"a": 5000, "under": 3840, "over": 3790, "half": 7600, "c": 0})
			testenv.WantText(t, f.ruler(1, "--format", name, "--check"), "\n-", "\n+", "stale")
			if f.read("rules") != before {
				t.Error("--check wrote the file")
			}
			testenv.WantText(t, f.ruler(0, "--format", name), "1 new or changed")
			f.ruler(0, "--format", name, "--check")
		})
	}
}

func TestABazelFileRemembersItsRemotePools(t *testing.T) {
	f := newFolder(t)
	f.profile(1, map[string]int64{"a": 1000})
	for _, step := range []struct{ flag, want string }{{"", "True"}, {"--remote-pools=false", "False"}, {"", "False"}, {"--remote-pools", "True"}} {
		f.ruler(0, strings.Fields("--format bazel "+step.flag)...)
		testenv.WantText(t, f.read("rules"), `"remote_pools": `+step.want+",")
	}
}

func TestAwkwardNamesAreReadBack(t *testing.T) {
	for name := range formats {
		f, peaks := newFolder(t), map[string]int64{}
		for _, test := range awkwardNames {
			peaks[test] = 1000
		}
		f.profile(1, peaks)
		f.ruler(0, "--format", name)
		testenv.WantText(t, f.ruler(0, "--format", name), fmt.Sprintf("%d shared, 0 exclusive; 0 new or changed", len(peaks)))
	}
}

func TestWhatEditorsAddChangesNothing(t *testing.T) {
	for name := range formats {
		f := newFolder(t)
		f.profile(1, map[string]int64{"a": 1000, "b": 0})
		f.write("gpu_overrides.txt", "b gpus=2 # why\n")
		f.ruler(0, "--format", name)
		clean := f.read("rules")
		for _, file := range []string{"profile", "gpu_overrides.txt", "rules"} {
			f.write(file, "\ufeff\r\n "+strings.ReplaceAll(f.read(file), "\n", " \t\r\n\r\n "))
		}
		f.ruler(0, "--format", name, "--check")
		f.ruler(0, "--format", name)
		if diff := cmp.Diff(clean, f.read("rules")); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestBadFilesNameTheirLineAndOverwriteNothing(t *testing.T) {
	for name := range formats {
		for _, file := range []string{"profile", "gpu_overrides.txt", "rules"} {
			f := newFolder(t)
			f.profile(1, map[string]int64{"alpha": 1000})
			f.write("gpu_overrides.txt", "# pins\nalpha memory=2GiB # why\n")
			f.ruler(0, "--format", name)
			text := f.read(file)
			text = text[:strings.Index(text, "alpha")+3]
			f.write(file, text)
			before := f.read("rules")
			testenv.WantText(t, f.ruler(2, "--format", name), fmt.Sprintf("%s:%d: ", f.path(file), 1+strings.Count(text, "\n")))
			if f.read("rules") != before {
				t.Errorf("%s: a truncated %s overwrote the rules", name, file)
			}
			if file == "rules" {
				f.ruler(0, "--format", name, "--fresh")
			}
		}
	}
}

func TestRulesCutAtAnyLineAreRefused(t *testing.T) {
	for name, file := range map[string]string{"json": "rules.json", "bazel": "rules.bzl", "ctest": "rules.cmake"} {
		whole, err := os.ReadFile("testdata/v1/" + file)
		if err != nil {
			t.Fatal(err)
		}
		for end, c := range whole[:len(whole)-1] {
			if c != '\n' {
				continue
			}
			_, err := formats[name].Decode(file, whole[:end+1], nil)
			if fault, ok := errors.AsType[*document.Error](err); !ok || fault.Line == 0 {
				t.Fatalf("%s cut after line %d gives %v", file, document.LineAt(whole, int64(end)), err)
			}
		}
	}
}

func TestBadUsageNamesItsCause(t *testing.T) {
	f := newFolder(t)
	f.profile(1, map[string]int64{"a": 1000})
	f.write("newer.bzl", "GPU_RULES = {\n\"version\": 2,\n}\n")
	f.write("BUILD.bzl", "x = 1\n")
	for want, args := range map[string][]string{
		"--format":            {"--format", "yaml"},
		"--headroom \"-1\"":   {"--headroom", "-1"},
		"write 5% or 0.05%":   {"--headroom", "0.05"},
		"--busy":              {"--busy", "NaN"},
		"--card-memory":       {"--card-memory", "1,5GiB"},
		"--cards":             {"--format", "ctest", "--cards", "2x16"},
		"--paddle-classes":    {"--format", "paddle", "--paddle-classes", "2,4"},
		"--check needs":       {"--check", "--output", "-"},
		"overwrite an input":  {"--fresh", "--output", f.path("profile")},
		"is a folder":         {"--output", f.dir},
		"absent.txt: no such": {"--overrides", f.path("absent.txt")},
		"format version 2":    {"--output", f.path("newer.bzl")},
		"not a whole file":    {"--output", f.path("BUILD.bzl")},
	} {
		testenv.WantText(t, f.ruler(2, args...), want)
	}
}

func TestTestListAddsNewTestsAndDropsGoneOnes(t *testing.T) {
	f := newFolder(t)
	f.profile(1, map[string]int64{"cpu": 0, "small": 100, "half": 7000, "whole": 15000, "gone": 0})
	f.write("list", "small\r\n\n cpu \nnew\nhalf\nwhole")
	f.ruler(0, "--format", "paddle", "--tests", f.path("list"))
	if got, want := f.read("rules"), "^job$|^cpu$;^job$|^small$;^job$|^half$;^job$|^new$|^whole$\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExplain(t *testing.T) {
	explain := func(name string) string {
		return run(t, 0, "explain", name, "--profile", "testdata/v1/profile.json", "--output", "testdata/v1/rules.bzl")
	}
	testenv.WantText(t, explain("@@//nn:allreduce"), "shared, 2112 MiB on each of 2 cards", "Example 16GB", "12.5% of a 16000 MiB card", "5% headroom")
	testenv.WantText(t, explain("//nn:busy"), "keeps the GPU busy", "95%")
	testenv.WantText(t, explain("//nn:broken"), "exit status 1")
	testenv.WantText(t, explain("//util:random"), "gpu_overrides.txt:2", "its peak depends on the seed")
	testenv.WantText(t, explain("conv"), "exclusive, all cards", "similar names: //nn:conv")
}

func TestList(t *testing.T) {
	const want = `TEST            GROUP      BUDGET    CARDS  REASON
//util:parse    cpu        -         -      touches no GPU
//nn:conv       shared     544 MiB   1      fits beside others
//util:random   shared     1024 MiB  1      pinned: its peak depends on the seed
//nn:allreduce  shared     2112 MiB  2      fits beside others
//nn:large      shared     7360 MiB  1      fits beside others
//nn:broken     exclusive  -         all    failed while measured
//nn:busy       exclusive  -         1      keeps the GPU busy
//nn:huge       exclusive  -         1      needs most of a card
`
	testenv.WantText(t, run(t, 0, "list", "--profile", "testdata/v1/profile.json"), want)
}

func TestRulesFileFaults(t *testing.T) {
	for text, want := range map[string]string{
		`"a": {"group": "shared"}`:                "needs a budget",
		`"a": {"peak_memory_mib": 1}`:             "unknown group",
		`"a": {"group": "cpu", "gpus": -1}`:       "gpus is -1",
		`"a": {"group": "cpu", "seconds": -1}`:    "seconds is -1",
		`"a": {"group": "cpu", "seconds": 1e308}`: "seconds is 1e+308",
		`"a": {"group": "cpu", "cpus": 1e9}`:      "cpus is",
	} {
		_, err := rules.Decode("f", []byte("{\"version\": 1, \"tests\": {\n"+text+"}}"))
		testenv.WantText(t, fmt.Sprint(err), `f:2: test "a"`, want)
	}
}
