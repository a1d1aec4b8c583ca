package bazel

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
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
	if state := os.Getenv("GPUCI_STATE_DIR"); state != "" {
		state, err := filepath.Abs(state)
		if err = cmp.Or(err, os.MkdirAll(state, 0o777)); err != nil {
			return nil, err
		}
		flags = append(flags, "--test_env=GPUCI_STATE_DIR="+state, "--sandbox_writable_path="+state)
		paths = append(paths, state)
	}
	if slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, "/tmp/") }) {
		flags = append(flags, "--sandbox_add_mount_pair=/tmp") // the sandbox has its own otherwise
	}
	return flags, nil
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
