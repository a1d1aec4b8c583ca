package bazel

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/testrun/ledger"
)

// TestsAtOnce is the default limit on the tests that run together. GPU tests mostly wait, and their
// measured use of the cores is a limit of its own.
func TestsAtOnce() int { return max(4*runtime.GOMAXPROCS(0), 32) }

// SandboxFlags lets a wrapper in Bazel's sandbox find its own program, the driver, the ledger and
// its settings as this process does.
func SandboxFlags(program string) ([]string, error) {
	var flags []string
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(variable, "=")
		// Each variable is part of every test's cache key, so those that the wrapper never reads stay out.
		ours := strings.HasPrefix(name, "GPUCI_") && !slices.Contains([]string{"GPUCI_CACHE", "GPUCI_CACHE_DIR", "GPUCI_DRIVER", "GPUCI_IN_GATE"}, name)
		if ours || name == "CUDA_VISIBLE_DEVICES" || name == "LD_LIBRARY_PATH" {
			flags = append(flags, "--test_env="+name)
		}
	}
	paths := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), program)
	state := ledger.DefaultFolder
	if own := os.Getenv("GPUCI_STATE_DIR"); own != "" {
		var err error
		if state, err = filepath.Abs(own); err == nil {
			err = os.MkdirAll(state, 0o777)
		}
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--test_env=GPUCI_STATE_DIR="+state)
	}
	flags = append(flags, WritableFlags(state)...)
	if slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, "/tmp/") }) {
		flags = append(flags, "--sandbox_add_mount_pair=/tmp") // the sandbox has its own otherwise
	}
	return flags, nil
}

// WritableFlags let sandboxed tests write to a folder. One in /dev/shm needs none unless it is a mount
// of its own, and is best given none: it is gone after a reboot, and Bazel would fail every action.
func WritableFlags(folder string) []string {
	if strings.HasPrefix(folder, "/dev/shm/") {
		mounts, _ := os.ReadFile("/proc/self/mounts")
		if !slices.ContainsFunc(strings.Fields(string(mounts)), func(field string) bool {
			return strings.HasPrefix(field, "/dev/shm/") && strings.HasPrefix(folder+"/", field+"/")
		}) {
			return nil
		}
	}
	flags := []string{"--sandbox_writable_path=" + folder}
	if strings.HasPrefix(folder, "/tmp/") {
		flags = append(flags, "--sandbox_add_mount_pair="+folder)
	}
	return flags
}

// Quote joins words as --run_under and rc files split them.
func Quote(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n'\"\\#") {
			quoted[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(word) + `"`
		}
	}
	return strings.Join(quoted, " ")
}

// WorkspaceRoot returns the workspace that holds a folder, or "".
func WorkspaceRoot(folder string) string {
	for ; ; folder = filepath.Dir(folder) {
		for _, name := range []string{"MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel", "REPO.bazel"} {
			if info, err := os.Stat(filepath.Join(folder, name)); err == nil && !info.IsDir() {
				return folder
			}
		}
		if folder == filepath.Dir(folder) {
			return ""
		}
	}
}
