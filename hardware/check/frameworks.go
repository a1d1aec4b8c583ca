package check

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// listFrameworks is Python that prints which of its arguments are installed, and imports none.
const listFrameworks = "import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]))"

// checkFrameworks runs the tests of hardware/frameworks through the pytest plugin.
func checkFrameworks(ctx context.Context, s *session) {
	python, err := exec.LookPath(s.Python)
	if err == nil {
		python, err = filepath.Abs(python)
	}
	if err != nil {
		s.outcome, s.headline = skipped, err.Error()
		return
	}
	found := s.quick(ctx, python, "-c", listFrameworks, "xdist", "torch", "jax", "numba")
	if !s.succeeded(found) {
		return
	}
	frameworks, hasXdist := strings.CutPrefix(strings.TrimSpace(found.stdout), "xdist")
	switch {
	case frameworks == "":
		s.outcome, s.headline = skipped, s.Python+" has none of PyTorch, JAX and Numba"
		return
	case !hasXdist:
		s.markIncomplete("%s has %s, but the plugin also needs pytest and pytest-xdist", s.Python, frameworks)
		return
	}
	// A copy keeps pytest's own files out of the archive, which may be read-only.
	if !s.noError(os.CopyFS(filepath.Join(s.scratch, "frameworks"), os.DirFS(filepath.Join(s.Root, "frameworks")))) {
		return
	}
	s.paragraph("Installed: %s.", frameworks)
	// --pytest-command is split at spaces, so the Python is named through PATH.
	path := "PATH=" + strings.Join([]string{filepath.Join(s.Root, "bin"), filepath.Dir(python), os.Getenv("PATH")}, string(os.PathListSeparator))
	run := s.compareSharing(ctx, 3*s.commandLimit(), path, "gpuci", "test", "--pytest", "frameworks", "--pytest-command", filepath.Base(python)+" -m pytest")
	if run != nil && s.outcome == passed && run.Count(suite.Passed) == 0 {
		s.outcome, s.headline = skipped, "no framework finds a GPU"
	}
}
