package release_test

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

var tools = []string{"gpuci", "gpuci-bench", "gpuci-profiler", "gpuci-ruler", "gpuci-runner", "gpuci-topology", "gpuci-wrapper"}

// installer returns what `bazel run //:install -- ARGS` runs when it is typed in the folder dir.
func installer(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.File(t, "bazel/release/install.sh"), testenv.File(t, "gpuci.tar.gz"))
	cmd.Args = append(cmd.Args, args...)
	cmd.Env = append(os.Environ(), "BUILD_WORKING_DIRECTORY="+dir)
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, text)
	}
	return string(text)
}

func TestInstalledTools(t *testing.T) {
	dir := t.TempDir()
	prefix := filepath.Join(dir, "my tools")
	var want []string
	for _, tool := range tools {
		want = append(want, filepath.Join(prefix, "bin", tool))
	}
	got := strings.Split(strings.TrimSpace(output(t, installer(t, dir, "my tools"))), "\n")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("installed files (-want +got):\n%s", diff)
	}
	if _, err := os.Stat(filepath.Join(prefix, "share/doc/gpuci/LICENSE")); err != nil {
		t.Error(err)
	}

	for _, path := range got {
		tool := filepath.Base(path)
		run := func(flag string) string {
			cmd := exec.Command(path, flag)
			cmd.Env = []string{}
			return output(t, cmd)
		}
		if got, want := run("--version"), tool+" "+exit.Version+"\n"; got != want {
			t.Errorf("%s --version = %q, want %q", tool, got, want)
		}
		if _, examples, _ := strings.Cut(run("--help"), "\nExamples:\n"); !strings.Contains(examples, tool) {
			t.Errorf("%s --help has no examples", tool)
		}
		for _, tie := range tiesToBuildMachine(t, path) {
			t.Errorf("%s has %s", tool, tie)
		}
	}
}

func TestProgramsShareOneFileAndSurviveRenaming(t *testing.T) {
	dir := t.TempDir()
	output(t, installer(t, dir, "."))
	t.Chdir(filepath.Join(dir, "bin"))
	whole, err1 := os.Stat("gpuci")
	ruler, err2 := os.Stat("gpuci-ruler")
	if err := errors.Join(err1, err2, os.Symlink("gpuci-ruler", "make-rules"), os.Link("gpuci-ruler", "ruler_1.2")); err != nil {
		t.Fatal(err)
	}
	if !os.SameFile(whole, ruler) {
		t.Error("gpuci-ruler is a copy")
	}
	for _, name := range []string{"./make-rules", "./ruler_1.2"} {
		if got := output(t, exec.Command(name, "--version")); !strings.HasPrefix(got, "gpuci-ruler ") {
			t.Errorf("%s --version = %q", name, got)
		}
	}
}

func TestInstallLeavesRunningToolsWhole(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "bin", "gpuci-wrapper")
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("old"), 0o777)); err != nil {
		t.Fatal(err)
	}
	old, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close()

	output(t, installer(t, dir, "."))

	if content, _ := io.ReadAll(old); string(content) != "old" {
		t.Error("the old file was written over")
	}
	output(t, exec.Command(path, "--version"))
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("the prefix holds %v, want bin and share", entries)
	}
}

func TestInstallRefusesBadPrefixes(t *testing.T) {
	for _, args := range [][]string{{}, {""}, {"a", "b"}, {"--prefix=a"}, {"/dev/null/a"}} {
		dir := t.TempDir()
		cmd := installer(t, dir, args...)
		message, _ := cmd.CombinedOutput()
		written, _ := os.ReadDir(dir)
		if status := cmd.ProcessState.ExitCode(); status != 2 || len(message) == 0 || len(written) > 0 {
			t.Errorf("install %q: status %d, message %q, wrote %v; want status 2, a message and no files", args, status, message, written)
		}
	}
}

func TestTiesAreFound(t *testing.T) {
	ties := strings.Join(tiesToBuildMachine(t, testenv.File(t, "bazel/release/unportable")), "\n")
	for _, want := range []string{"a library search path", "a need for libcuda.so.1", "a path of the build"} {
		if !strings.Contains(ties, want) {
			t.Errorf("%q is not among:\n%s", want, ties)
		}
	}
	for version, want := range map[string]bool{"GLIBC_2.3.3": true, "GLIBC_2.17": true, "GLIBC_2.18": false, "GLIBCXX_3.4": false} {
		if got := inGlibc217(version); got != want {
			t.Errorf("inGlibc217(%q) = %t", version, got)
		}
	}
}

var (
	glibc     = []string{"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2", "librt.so.1", "ld-linux-x86-64.so.2"}
	buildPath = regexp.MustCompile(`/(execroot|_bazel_\w+|env-[0-9a-f]{16}|sandbox/[\w-]+/\d+|go-build\d+|rules_go_work-\d+)/[\w/.-]*`)
)

// tiesToBuildMachine lists what a binary needs beyond glibc 2.17, and the build's paths that it holds.
func tiesToBuildMachine(t *testing.T, path string) (ties []string) {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rpath, err1 := file.DynString(elf.DT_RPATH)
	runpath, err2 := file.DynString(elf.DT_RUNPATH)
	libraries, err3 := file.ImportedLibraries()
	symbols, err4 := file.ImportedSymbols()
	content, err5 := os.ReadFile(path)
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		t.Fatal(err)
	}

	for _, folder := range append(rpath, runpath...) {
		ties = append(ties, "a library search path: "+folder)
	}
	for _, library := range libraries {
		if !slices.Contains(glibc, library) {
			ties = append(ties, "a need for "+library)
		}
	}
	for _, symbol := range symbols {
		if symbol.Version != "" && !inGlibc217(symbol.Version) {
			ties = append(ties, fmt.Sprintf("the symbol version %s, of %s", symbol.Version, symbol.Name))
		}
	}
	for _, found := range buildPath.FindAll(content, 3) {
		ties = append(ties, "a path of the build: "+string(found))
	}
	return ties
}

func inGlibc217(symbolVersion string) bool {
	var minor int
	_, err := fmt.Sscanf(symbolVersion, "GLIBC_2.%d", &minor)
	return err == nil && minor <= 17
}
