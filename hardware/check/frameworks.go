package check

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// absent is the status of a framework's program that finds no such framework, or no GPU through it.
const absent = 77

func checkFrameworks(ctx context.Context, s *session) {
	python, err := exec.LookPath(s.Python)
	if err == nil {
		python, err = filepath.Abs(python)
	}
	if err != nil {
		s.outcome, s.headline = skipped, err.Error()
		return
	}
	settings := []string{"CHECK_PYTHON=" + python, "CHECK_FRAMEWORKS=" + filepath.Join(s.Root, "frameworks"), "PYTHONDONTWRITEBYTECODE=1"}
	var lines, reasons []string
	for _, framework := range []string{"torch", "jax"} {
		command := fmt.Sprintf(`"$CHECK_PYTHON" "$CHECK_FRAMEWORKS/cases.py" %s`, framework)
		// Listing also reads the framework's libraries from the disk, which the first run would pay for.
		listing, cancel := withShare(ctx, 0.3)
		r := s.run(listing, append(settings, "sh", "-c", command)...)
		cancel()
		r.program = framework
		if r.status.Code == absent {
			reasons = append(reasons, lastLines(r.stderr, 1))
		} else if !s.succeeded(r) {
			continue
		}
		s.paragraph("%s", lastLines(r.stderr, 1))
		names := strings.Fields(r.stdout)
		for _, name := range names[:min(len(names), pick(s, len(names), 1))] {
			lines = append(lines, fmt.Sprintf("%s_%s\t%s %s", framework, name, command, name))
		}
	}
	if len(lines) > 0 {
		s.compareSharing(ctx, lines, 3*s.patience(), settings...)
	} else if s.outcome == passed {
		s.outcome, s.headline = skipped, strings.Join(reasons, "; ")
	}
}
