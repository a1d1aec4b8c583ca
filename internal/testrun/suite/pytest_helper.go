package suite

import (
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed pytest_helper.py
var pytestHelper []byte

// withHelper makes a pytest command load pytest_helper.py as a plugin, which has it run just the given
// items, or list the tests if those are nil. The plugin and the files that it reads and writes are in a
// temporary folder, which the command's Release removes.
func withHelper(command Command, items []pytestItem) (Command, error) {
	temporary, err := filepath.Abs(os.TempDir()) // A test may change its working folder.
	if err != nil {
		return Command{}, err
	}
	folder, err := os.MkdirTemp(temporary, "gpuci-pytest-")
	if err != nil {
		return Command{}, err
	}
	command.helperFolder, command.release = folder, func() { _ = os.RemoveAll(folder) }
	err = os.WriteFile(filepath.Join(folder, "gpuci_helper.py"), pytestHelper, 0o600)
	if text, _ := json.Marshal(items); err == nil && items != nil {
		err = os.WriteFile(filepath.Join(folder, "part.json"), text, 0o600)
	}
	if err != nil {
		command.Release()
		return Command{}, err
	}
	path := strings.Join(append(filepath.SplitList(os.Getenv("PYTHONPATH")), folder), string(os.PathListSeparator))
	command.Argv = slices.Concat(command.Argv, []string{"-p", "gpuci_helper"})
	command.Env = slices.Concat(command.Env, []string{"GPUCI_PYTEST_FOLDER=" + folder, "PYTHONPATH=" + path})
	return command, nil
}

// Omission names a listed test that an ended pytest process did not run, as in "skipped test_replicas".
// The listing was made with all the job's cards, so the cause may be that the process saw fewer. It is ""
// if no test was left out, and for any command but pytest.
func (c Command) Omission() string {
	if c.helperFolder == "" {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(c.helperFolder, "omission.txt"))
	return string(text)
}
