package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bazelbuild/rules_go/go/runfiles"
)

const module = "github.com/gpuci/gpuci"

// startEnv is the environment before any test changed it.
var startEnv = os.Environ()

func underBazel() bool { return os.Getenv("TEST_SRCDIR") != "" }

// checkout is the repository's root, under plain "go test".
var checkout, errCheckout = findCheckout()

func findCheckout() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("no go.mod above the working directory")
		}
	}
	return "", err
}

// File returns the absolute path of a built or source file, given from the repository's root, such
// as "sim/libcuda.so.1", or "../REPOSITORY/FILE" under Bazel. Outside Bazel it looks in
// $GPUCI_BAZEL_BIN, bazel-bin and the checkout.
func File(tb testing.TB, path string) string {
	tb.Helper()
	candidates, err := places(path)
	if err != nil {
		tb.Fatalf("finding %s: %v", path, err)
	}
	for _, candidate := range candidates {
		if _, err := os.Stat(candidate); err == nil {
			return candidate
		}
	}
	tb.Fatalf("%s is in none of %q: build it with Bazel, and list it in the test's data", path, candidates)
	return ""
}

func places(path string) ([]string, error) {
	if underBazel() {
		found, err := runfiles.Rlocation(filepath.Join(os.Getenv("TEST_WORKSPACE"), path))
		return []string{found}, err
	}
	candidates := []string{filepath.Join(checkout, "bazel-bin", path), filepath.Join(checkout, path)}
	if bin := os.Getenv("GPUCI_BAZEL_BIN"); bin != "" {
		candidates = append([]string{filepath.Join(bin, path)}, candidates...)
	}
	return candidates, errCheckout
}

// Workload returns the path of the scriptable CUDA program. Its --help lists the steps.
func Workload(tb testing.TB) string {
	tb.Helper()
	return File(tb, "sim/workload/workload")
}

// DriverDir returns the folder of the simulated driver's libraries.
func DriverDir(tb testing.TB) string {
	tb.Helper()
	return filepath.Dir(File(tb, "sim/libcuda.so.1"))
}

// builds holds, for each tool, a func() (string, error) that builds it once.
var builds sync.Map

// Tool returns the path of a gpuci command, such as "wrapper". Outside Bazel it builds the command.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	if underBazel() {
		return File(tb, fmt.Sprintf("tools/%[1]s/%[1]s_/%[1]s", name))
	}
	build, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) { return buildTool(name) }))
	path, err := build.(func() (string, error))()
	if err != nil {
		tb.Fatalf("building %s: %v", name, err)
	}
	return path
}

// buildTool builds into a lasting folder of the checkout's own, where Go leaves a current binary alone.
func buildTool(name string) (string, error) {
	folder := fmt.Sprintf("gpuci-tools-%d%s", os.Getuid(), strings.ReplaceAll(checkout, "/", "-"))
	path := filepath.Join(os.TempDir(), folder, "gpuci-"+name)
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, module+"/tools/"+name)
	build.Dir, build.Env = checkout, startEnv
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}

// AddCTestToPath puts the folder of Bazel's ctest, which also holds cmake, pytest and python3, first
// on PATH. The test's BUILD rule names the program in CTEST_PROGRAM. Call it from TestMain.
func AddCTestToPath() {
	if ctest := os.Getenv("CTEST_PROGRAM"); ctest != "" {
		folder := filepath.Dir(filepath.Join(os.Getenv("TEST_SRCDIR"), ctest))
		if err := os.Setenv("PATH", folder+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
			panic(err)
		}
	}
}
