// Package bazeltest gives a test or benchmark a temporary workspace under the real, pinned Bazel.
//
// The workspace's tests are shell scripts that run programs which are built already, so a nested
// Bazel compiles and downloads nothing. They run in Bazel's sandbox, on a simulated machine.
package bazeltest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

const scriptRule = `
def _script_test(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\n" + ctx.attr.script + "\n", is_executable = True)
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles(ctx.files.data)), RunEnvironmentInfo(ctx.attr.env)]

script_test = rule(_script_test, test = True, attrs = {"data": attr.label_list(), "env": attr.string_dict(), "script": attr.string()})

def _failing_file(ctx):
    file = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.run_shell(outputs = [file], command = "false")
    return [DefaultInfo(files = depset([file]))]

failing_file = rule(_failing_file)
`

const settings = `
common --repository_disable_download --repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1
build --incompatible_strict_action_env --color=no --curses=no --noshow_progress
test --test_output=errors --nozip_undeclared_test_outputs
`

// Workspace is a Bazel workspace with a server of its own, which stops when the test ends.
type Workspace struct {
	Dir string
	// Bazel is the path of a program that runs this workspace's Bazel.
	Bazel string

	t       testing.TB
	machine *testenv.Machine
	offline string // The rc lines with which this Bazel needs no registry.
}

// versionVariable set to 9 makes New use Bazel 9, outside Bazel's sandbox.
const versionVariable = "BAZELTEST_VERSION"

// New makes a workspace whose tests run on the machine. Its //:script.bzl has the rule script_test, with
// the attributes script, env and data, and the rule failing_file, which never builds.
func New(t testing.TB, machine *testenv.Machine) *Workspace {
	t.Helper()
	return NewWith(t, machine, cmp.Or(os.Getenv(versionVariable), "7"))
}

// NewWith is New for Bazel "7" or "9". Bazel 9 is installed on first use.
func NewWith(t testing.TB, machine *testenv.Machine, version string) *Workspace {
	t.Helper()
	root := t.TempDir()
	w := &Workspace{Dir: filepath.Join(root, "workspace"), Bazel: filepath.Join(root, "bazel"), t: t, offline: "common --noenable_bzlmod\n"}
	var program string
	if version == "9" {
		w.Write("MODULE.bazel", "")
		prefix := output(t, testenv.File(t, "bazel/environment.sh"), testenv.File(t, "examples/adopt/bazel9/environment.yml"))
		program = filepath.Join(prefix, "bin", "bazel")
		w.offline = output(t, "bash", "-c", `source "$0" && offline_modules "$@"`, testenv.File(t, "examples/adopt/offline.sh"), prefix, filepath.Join(root, "modules")) + "\n"
	} else {
		w.Write("WORKSPACE", "")
		program = pinnedBazel(t)
	}
	w.Write("BUILD", "")
	w.Write("script.bzl", scriptRule)
	w.Use(machine)
	// The server lives for seconds, so a quick start counts for more than fast code.
	w.write(w.Bazel, fmt.Sprintf("#!/bin/sh\nexec '%s' --nosystem_rc --nohome_rc --output_user_root='%s/output' --max_idle_secs=120 "+
		"--host_jvm_args=-XX:TieredStopAtLevel=1 --host_jvm_args=-XX:+UseSerialGC \"$@\"\n", program, root))
	t.Cleanup(func() {
		_ = w.Command(w.Bazel, "shutdown").Run()
		_ = exec.Command("chmod", "-R", "u+w", root).Run()
	})
	return w
}

func pinnedBazel(t testing.TB) string {
	t.Helper()
	if os.Getenv("TEST_SRCDIR") != "" {
		return testenv.File(t, "../gpuci_environment/bin/bazel")
	}
	return filepath.Join(output(t, testenv.File(t, "bazel/environment.sh")), "bin", "bazel")
}

func output(t testing.TB, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return strings.TrimSpace(string(text))
}

// Use moves the workspace's tests to another machine. It starts .bazelrc afresh.
func (w *Workspace) Use(machine *testenv.Machine) {
	w.t.Helper()
	w.machine = machine
	rc := settings + w.offline
	for _, variable := range machine.Vars() {
		rc += fmt.Sprintf("build '--test_env=%s'\n", variable)
	}
	w.Write(".bazelrc", rc)
}

// DeclareCapacity adds what the wrapper's --bazelrc prints to .bazelrc.
func (w *Workspace) DeclareCapacity(wrapper string) {
	w.t.Helper()
	w.Write(".bazelrc", w.Read(".bazelrc")+w.Run(wrapper, "--bazelrc").Want(0).Stdout)
}

// Write creates or replaces a file of the workspace.
func (w *Workspace) Write(name, text string) {
	w.t.Helper()
	w.write(filepath.Join(w.Dir, name), text)
}

func (w *Workspace) write(path, text string) {
	w.t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		w.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o777); err != nil {
		w.t.Fatal(err)
	}
}

// Read returns a file of the workspace.
func (w *Workspace) Read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.Dir, name))
	if err != nil {
		w.t.Fatal(err)
	}
	return string(data)
}

// WriteTests writes a package's BUILD file with a test for each script. Each goes through the
// gpu_test of //:gpu_rules.bzl, which must exist, and takes a hundredth of a core.
func (w *Workspace) WriteTests(pkg string, scripts map[string]string) {
	w.t.Helper()
	build := "load('//:gpu_rules.bzl', 'gpu_test')\nload('//:script.bzl', 'script_test')\n"
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		build += fmt.Sprintf("gpu_test(script_test, name = %q, script = %q, cpus = 0.01)\n", name, scripts[name])
	}
	w.Write(filepath.Join(pkg, "BUILD"), build)
}

// Command returns a command that runs in the workspace, on its machine.
func (w *Workspace) Command(program string, args ...string) *exec.Cmd {
	command := w.machine.Command(program, args...)
	command.Dir = w.Dir
	return command
}

// Run runs a command in the workspace to its end.
func (w *Workspace) Run(program string, args ...string) testenv.Result {
	w.t.Helper()
	return w.machine.Run(w.Command(program, args...))
}

// TestCommand returns `bazel test`. The sandbox sees the real /tmp, where built tools may be.
func (w *Workspace) TestCommand(args ...string) *exec.Cmd {
	return w.Command(w.Bazel, append([]string{"test", "--sandbox_add_mount_pair=/tmp"}, args...)...)
}

// Test runs TestCommand to its end.
func (w *Workspace) Test(args ...string) testenv.Result {
	w.t.Helper()
	return w.machine.Run(w.TestCommand(args...))
}
