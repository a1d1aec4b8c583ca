package suite

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.AddCTestToPath()
	os.Exit(m.Run())
}

// inProject makes a folder of files the current one.
func inProject(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
}

func list(t *testing.T, source *Source) []Test {
	t.Helper()
	tests, err := source.List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return tests
}

func prepare(t *testing.T, test Test) Command {
	t.Helper()
	command, err := test.Prepare(t.Context(), os.Environ())
	if err != nil {
		t.Fatal(err)
	}
	return command
}

// sameAsCTest runs a test, then ctest with args, and compares what each run wrote to a file.
func sameAsCTest(t *testing.T, test Test, file string, args ...string) string {
	t.Helper()
	command := prepare(t, test)
	defer command.Release()
	ours := exec.Command(command.Argv[0], command.Argv[1:]...)
	ours.Dir, ours.Env = command.Dir, command.Env
	var written []string
	for _, cmd := range []*exec.Cmd{ours, exec.Command("ctest", args...)} {
		output, err := cmd.CombinedOutput()
		text, missing := os.ReadFile(file)
		if err := errors.Join(err, missing, os.Remove(file)); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
		written = append(written, string(text))
	}
	if diff := cmp.Diff(written[1], written[0]); diff != "" {
		t.Errorf("the test saw (-under ctest +here):\n%s", diff)
	}
	return written[0]
}

func TestPresetGivesWhatCTestGives(t *testing.T) {
	t.Setenv("P_OUTER", "outer")
	inProject(t, map[string]string{
		"CMakePresets.json": "\ufeff" + `{"version": 9, "include": ["${sourceDir}/more/base.json"],
			"configurePresets": [{"name": "gpu", "inherits": "base", "environment": {"P_DROPPED": "x"}}]}`,
		"more/base.json": `{"version": 12,
			"configurePresets": [{"name": "base", "hidden": true, "generator": "Ninja", "binaryDir": "out/${presetName}-$env{P_KIND}",
				"environment": {"P_KIND": "fast", "P_NAME": "${presetName}"}}],
			"testPresets": [
				{"name": "first", "hidden": true, "configuration": "Debug", "environment": {"P_WINS": "first"},
					"execution": {"timeout": 77, "testPassthroughArguments": ["--fast"]}},
				{"name": "second", "hidden": true, "configuration": "Release", "environment": {"P_WINS": "second"},
					"filter": {"exclude": {"name": "slow"}}}]}`,
		"CMakeUserPresets.json": `{"version": 6, "testPresets": [{"name": "ci", "inherits": ["first", "second"], "configurePreset": "gpu",
			"environment": {"P_DROPPED": null, "P_OUTER": "$penv{P_OUTER}${pathListSep}$env{P_KIND}", "P_OWN": "preset",
				"P_ALL": "${dollar}{x} $x ${generator} ${hostSystemName} ${sourceDirName} ${sourceParentDir} ${fileDir}"}}]}`,
		"out/gpu-fast/CTestTestfile.cmake": `add_test(env sh -c "(echo $0; env | grep -E '^(P_|CMAKE_CONFIG)' | sort) >seen")
			set_tests_properties(env PROPERTIES ENVIRONMENT P_OWN=test)
			add_test(slow false)`,
	})
	tests := list(t, &Source{Preset: "ci"})
	if names(tests) != "env" || tests[0].TimeLimit(0) != 77*time.Second {
		t.Fatalf("listed %+v", tests)
	}
	if seen := sameAsCTest(t, tests[0], "out/gpu-fast/seen", "--preset", "ci"); !strings.Contains(seen, "P_OUTER=outer:fast\n") {
		t.Errorf("the test saw %s", seen)
	}
	if _, err := (&Source{Preset: "cj"}).List(t.Context()); err == nil || !strings.Contains(err.Error(), `"ci"`) {
		t.Errorf("an unknown preset should list the known ones: %v", err)
	}
}

const (
	twoNICs = `{"version": {"major": 1, "minor": 0}, "local": [{
		"nics": [{"id": "a", "slots": 3}, {"id": "b", "slots": 2}], "licences": [{"id": "0"}]}]}`
	resourceTests = `add_test(both sh -c "env | grep ^CTEST_RESOURCE | sort >seen")
		add_test(one true)
		add_test(huge true)
		add_test(gpu true)
		set_tests_properties(both PROPERTIES RESOURCE_GROUPS "nics:2,licences:1;nics:3")
		set_tests_properties(one PROPERTIES RESOURCE_GROUPS "gpus:15,nics:1")
		set_tests_properties(huge PROPERTIES RESOURCE_GROUPS "nics:4")
		set_tests_properties(gpu PROPERTIES RESOURCE_GROUPS "gpus:15")
		`
)

func TestResourceGroups(t *testing.T) {
	inProject(t, map[string]string{"spec.json": twoNICs, "build/CTestTestfile.cmake": resourceTests})
	spec, _ := filepath.Abs("spec.json")
	tests := list(t, &Source{CTest: "build", ResourceSpec: "spec.json"})
	both, one, huge, gpu := tests[0], tests[1], tests[2], tests[3]
	got := []map[string]int{Capacity(tests), both.Resources, one.Resources, gpu.Resources}
	if diff := cmp.Diff([]map[string]int{{"nics": 5, "licences": 1}, {"nics": 5, "licences": 1}, {"nics": 1}, nil}, got); diff != "" {
		t.Errorf("the capacity and the needs (-want +got):\n%s", diff)
	}
	sameAsCTest(t, both, "build/seen", "--test-dir", "build", "-R", "both", "--resource-spec-file", spec)
	if _, err := huge.Prepare(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "ask for more than") {
		t.Errorf("a test that can never fit: %v", err)
	}

	holder := prepare(t, both)
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := one.Prepare(canceled, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a test did not wait for slots that are taken: %v", err)
	}
	go holder.Release()
	prepare(t, one).Release()
}

func TestWhereTheResourceSpecificationComesFrom(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		count  string // The value of CTEST_RESOURCE_GROUP_COUNT.
	}{
		"configured": {`set(CTEST_RESOURCE_SPEC_FILE "../spec.json")` + "\n" + resourceTests, "2"},
		"generated": {resourceTests + `add_test(make true)
			set_tests_properties(make PROPERTIES FIXTURES_SETUP spec GENERATED_RESOURCE_SPEC_FILE "$ENV{PWD}/../spec.json")
			set_tests_properties(both one huge gpu PROPERTIES FIXTURES_REQUIRED spec)`, "2"},
		"nowhere": {resourceTests, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inProject(t, map[string]string{"spec.json": twoNICs, "build/CTestTestfile.cmake": c.script})
			source := &Source{CTest: "build"}
			count := ""
			for _, entry := range prepare(t, list(t, source)[0]).Env {
				if value, found := strings.CutPrefix(entry, "CTEST_RESOURCE_GROUP_COUNT="); found {
					count = value
				}
			}
			if warned := len(source.Warnings) > 0; count != c.count || warned != (count == "") {
				t.Errorf("%q groups, want %q; warnings: %q", count, c.count, source.Warnings)
			}
		})
	}
}

func TestFileDirFollowsTheVersionOfItsFile(t *testing.T) {
	for version, want := range map[string]string{"11": "top", "12": "included"} {
		t.Run(version, func(t *testing.T) {
			inProject(t, map[string]string{
				"CMakePresets.json": `{"version": 4, "include": ["more/base.json"],
					"configurePresets": [{"name": "c", "inherits": "base"}], "testPresets": [{"name": "t", "configurePreset": "c"}]}`,
				"more/base.json": `{"version": ` + version + `,
					"configurePresets": [{"name": "base", "hidden": true, "generator": "Ninja", "binaryDir": "${fileDir}/b"}]}`,
				"b/CTestTestfile.cmake":      "add_test(top true)",
				"more/b/CTestTestfile.cmake": "add_test(included true)",
			})
			source := &Source{Preset: "t"}
			test := list(t, source)[0]
			if settings, err := source.ctestSettings(); err != nil || test.Name != want || settings.build != test.Dir {
				t.Errorf("ctest found %s in %s, and the preset was read as %+v, %v", test.Name, test.Dir, settings, err)
			}
		})
	}
}
