package suite

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed pytest_collect.py
var collectPlugin []byte

// collection is what the plugin writes.
type collection struct {
	Root, Ini string
	Paths     []string // Where pytest was told to look; the last is the source.
	Items     []struct{ ID, File string }
}

// listPytest names each test by its node ID, which is relative to pytest's root folder.
func (s *Source) listPytest(ctx context.Context) ([]Test, error) {
	found, err := s.collect(ctx)
	if err != nil {
		return nil, err
	}
	if len(found.Paths) > 1 {
		return nil, fmt.Errorf("pytest's arguments name the path %s too, so every process would run it: "+
			"give --pytest a folder that holds both, and select with -R", found.Paths[0])
	}
	command := slices.Concat(s.pytestCommand(), found.anchors(), s.Arguments)
	_, selector := splitNodeID(s.Pytest)
	seen := map[string]bool{}
	names := namer{}
	var tests []Test
	for _, item := range found.Items {
		name, inner := splitNodeID(item.ID)
		if !s.PerTest {
			inner = selector
		}
		if name == "" {
			name = filepath.Base(item.File)
		}
		if target := item.File + inner; !seen[target] {
			seen[target] = true
			tests = append(tests, Test{
				Name:     names.unique(name + inner),
				Argv:     append(slices.Clone(command), target),
				criteria: criteria{pytest: true},
			})
		}
	}
	return tests, nil
}

// splitNodeID splits "dir/a.py::B::c" into "dir/a.py" and "::B::c".
func splitNodeID(id string) (file, inner string) {
	file, _, _ = strings.Cut(id, "::")
	return file, id[len(file):]
}

// anchors are the options that give a run of one file the configuration and conftest.py files of a
// run of the whole suite; pytest would otherwise work them out from that file's folder.
func (c *collection) anchors() []string {
	if c.Ini != "" {
		return []string{"--rootdir=" + c.Root, "-c", c.Ini}
	}
	return []string{"--rootdir=" + c.Root, "--confcutdir=" + c.Root}
}

func (s *Source) pytestCommand() []string {
	if command := strings.Fields(s.PytestCommand); len(command) > 0 {
		return command
	}
	return []string{"pytest"}
}

func (s *Source) collect(ctx context.Context) (*collection, error) {
	path, _ := splitNodeID(s.Pytest)
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gpuci-pytest-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(filepath.Join(dir, "gpuci_collect.py"), collectPlugin, 0o600); err != nil {
		return nil, err
	}
	listing := filepath.Join(dir, "listing.json")
	argv := slices.Concat(s.pytestCommand(), []string{"--collect-only", "-q", "-p", "gpuci_collect"}, s.Arguments, []string{s.Pytest})
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	pythonPath := append(filepath.SplitList(os.Getenv("PYTHONPATH")), dir)
	cmd.Env = append(os.Environ(), "GPUCI_PYTEST_LISTING="+listing, "PYTHONPATH="+strings.Join(pythonPath, string(os.PathListSeparator)))
	output, runErr := cmd.CombinedOutput()
	if errors.Is(runErr, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s is not on PATH; --pytest-command names another way to start pytest", argv[0])
	}
	text, err := os.ReadFile(listing)
	if err != nil || !collectionFinished(cmd.ProcessState.ExitCode()) {
		return nil, fmt.Errorf("pytest could not list the tests (%w):\n%s", cmp.Or(runErr, err), bytes.TrimSpace(output))
	}
	var found collection
	return &found, json.Unmarshal(text, &found)
}

// collectionFinished accepts pytest's statuses for success, for files that failed to import (1 or
// 2, by its options), and for an empty selection.
func collectionFinished(status int) bool {
	return slices.Contains([]int{0, 1, 2, pytestNothingCollected}, status)
}
