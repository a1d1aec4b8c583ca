package ruler

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// cmake runs the real cmake or ctest, which Bazel names in CMAKE and CTEST.
func (f folder) cmake(program string, args ...string) (string, error) {
	if path := os.Getenv(strings.ToUpper(program)); path != "" {
		program, _ = filepath.Abs(filepath.Join("../../..", path))
	}
	var stderr strings.Builder
	command := exec.CommandContext(f.Context(), program, args...)
	command.Dir, command.Stderr = f.dir, &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", program, err, output, &stderr)
	}
	return string(output), err
}

func (f folder) configure(lists string) error {
	f.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\nenable_testing()\n"+lists)
	// Nothing is built, so any program will do for make.
	_, err := f.cmake("cmake", "-S.", "-Bbuild", "-GUnix Makefiles", "-DCMAKE_MAKE_PROGRAM=/bin/true")
	return err
}

// listed returns, by test, the properties that ctest reports, as compact JSON.
func (f folder) listed(args ...string) map[string]map[string]string {
	f.Helper()
	output, err := f.cmake("ctest", append(args, "--test-dir", "build", "--show-only=json-v1")...)
	if err != nil {
		f.Fatal(err)
	}
	var listing struct {
		Tests []struct {
			Name       string
			Properties []struct {
				Name  string
				Value any
			}
		}
	}
	if err := json.Unmarshal([]byte(output), &listing); err != nil {
		f.Fatal(err, output)
	}
	tests := map[string]map[string]string{}
	for _, test := range listing.Tests {
		tests[test.Name] = map[string]string{}
		for _, property := range test.Properties {
			if value, _ := json.Marshal(property.Value); property.Name != "WORKING_DIRECTORY" {
				tests[test.Name][property.Name] = string(value)
			}
		}
	}
	return tests
}

func groups(count, slots int) string {
	group := fmt.Sprintf(`{"requirements":[{".type":"gpus","slots":%d}]}`, slots)
	return "[" + strings.Join(slices.Repeat([]string{group}, count), ",") + "]"
}

func TestCTestGetsTheRules(t *testing.T) {
	f := newFolder(t)
	f.profile(2, map[string]int64{"cpu": 0, "small": 500, "pair": 500, "huge": 15000, "found": 100, "gone": 100})
	f.write("gpu_overrides.txt", "pair gpus=2 # why")
	f.ruler(0, "--output", f.path("gpu_rules.cmake"), "--cards", "2x16000MiB")
	f.write("sub/discover.cmake", "add_test(found true)\nadd_test(found_new true)\nset(program_TESTS found found_new)\n")
	f.write("sub/CMakeLists.txt", `
		set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/discover.cmake)
		add_test(NAME small COMMAND sh -c "test $CTEST_RESOURCE_GROUP_COUNT$OWN$GPUCI_MEMORY = 1yes544MiB")
		set_tests_properties(small PROPERTIES LABELS own ENVIRONMENT OWN=yes)
		add_test(NAME pair COMMAND sh -c "test $CTEST_RESOURCE_GROUP_0_GPUS != $CTEST_RESOURCE_GROUP_1_GPUS")
		add_test(NAME "new[" COMMAND true)`)
	if err := f.configure("add_test(cpu true)\nadd_subdirectory(sub)\ninclude(gpu_rules.cmake)\nadd_test(huge true)\nadd_test(new true)"); err != nil {
		t.Fatal(err)
	}
	env := func(variables string) string {
		return `["GPUCI_` + strings.ReplaceAll(variables, " ", `","GPUCI_`) + `"]`
	}
	want := map[string]map[string]string{
		"cpu":   {"COST": "2", "LABELS": `["gpu-cpu"]`, "ENVIRONMENT": env("NAME=cpu GROUP=cpu SECONDS=2")},
		"small": {"COST": "2", "LABELS": `["gpu-shared","own"]`, "RESOURCE_GROUPS": groups(1, 544), "ENVIRONMENT": `["OWN=yes",` + env("NAME=small GROUP=shared SECONDS=2 MEMORY=544MiB GPUS=1")[1:]},
		"pair":  {"COST": "2", "LABELS": `["gpu-shared"]`, "RESOURCE_GROUPS": groups(2, 8001), "ENVIRONMENT": env("NAME=pair GROUP=shared SECONDS=2 MEMORY=544MiB GPUS=2")},
		"found": {"COST": "2", "LABELS": `["gpu-shared"]`, "RESOURCE_GROUPS": groups(1, 128), "ENVIRONMENT": env("NAME=found GROUP=shared SECONDS=2 MEMORY=128MiB GPUS=1")},
		"huge":  {"COST": "2", "LABELS": `["gpu-exclusive"]`, "RESOURCE_GROUPS": groups(1, 16000), "ENVIRONMENT": env("NAME=huge GROUP=exclusive SECONDS=2 GPUS=1")},
	}
	for _, name := range []string{"new", "new[", "found_new"} {
		want[name] = map[string]string{"LABELS": `["gpu-exclusive"]`, "RESOURCE_GROUPS": groups(2, 16000), "ENVIRONMENT": env("NAME=" + name + " GROUP=exclusive GPUS=2")}
	}
	if diff := cmp.Diff(want, f.listed()); diff != "" {
		t.Error(diff)
	}
	if _, err := f.cmake("ctest", "--test-dir", "build", "-j8", "--output-on-failure"); err != nil {
		t.Error(err)
	}

	run(t, 0, "resources", "--cards", "8GiB", "--output", f.path("gpu_rules.resources.json"))
	if got := f.listed()["new"]["RESOURCE_GROUPS"]; got != groups(1, 8192) {
		t.Errorf("on another machine a new test asks for %s", got)
	}
	if err := os.Remove(f.path("gpu_rules.resources.json")); err != nil {
		t.Fatal(err)
	}
	if got := f.listed(); got["small"]["RESOURCE_LOCK"] == "" || got["cpu"]["RESOURCE_LOCK"] != "" {
		t.Errorf("with no spec, GPU tests alone must take turns: %v", got)
	}
	testenv.WantText(t, fmt.Sprint(f.configure("include(gpu_rules.cmake)\nadd_subdirectory(sub)")), "gpuci: include the GPU rules after")
}

func TestAwkwardNamesStayTextInCMakeAndPaddlesExpressions(t *testing.T) {
	f, peaks := newFolder(t), map[string]int64{"abc": 0, "a": 0, "semi-colon": 0}
	for _, name := range awkwardNames {
		peaks[name] = 1000
	}
	var tests strings.Builder
	for name := range peaks {
		fmt.Fprintf(&tests, "add_test([=[%s]=] true)\n", name)
	}
	f.profile(1, peaks)
	f.ruler(0, "--output", f.path("gpu_rules.cmake"), "--cards", "16GiB")
	f.write("build/CTestTestfile.cmake", tests.String()+"include([["+f.path("gpu_rules.cmake")+"]])\n")
	f.ruler(0, "--format", "paddle")
	for name, properties := range f.listed() {
		var env []string
		if err := json.Unmarshal([]byte(properties["ENVIRONMENT"]), &env); err != nil || env[0] != "GPUCI_NAME="+name {
			t.Errorf("%q has the environment %q: %v", name, env, err)
		}
	}
	expression := strings.Split(f.read("rules"), ";")[1]
	for _, filter := range [][]string{{"-L", "gpu-shared"}, {"-R", expression}} {
		listed := f.listed(filter...)
		for name, peak := range peaks {
			if _, ok := listed[name]; ok != (peak > 0) {
				t.Errorf("ctest %s: is %q selected? %v", filter[0], name, ok)
			}
		}
	}
}
