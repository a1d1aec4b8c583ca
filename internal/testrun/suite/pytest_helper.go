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

// withHelper makes a pytest command load the helper plugin, from a folder that lasts until the
// command's Release. With no part to run, the helper lists the tests.
func withHelper(command Command, part []pytestItem) (Command, error) {
	folder, err := os.MkdirTemp("", "gpuci-pytest-")
	if err != nil {
		return Command{}, err
	}
	command.helperFolder, command.release = folder, func() { _ = os.RemoveAll(folder) }
	err = os.WriteFile(filepath.Join(folder, "gpuci_helper.py"), pytestHelper, 0o600)
	if text, _ := json.Marshal(part); err == nil && part != nil {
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

// Omission says how a pytest process that has ended fell short of the listing, which was made with all
// the job's cards, such as "skipped test_replicas". It is "" if it did not, and for any other command.
func (c Command) Omission() string {
	if c.helperFolder == "" {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(c.helperFolder, "doubt.txt"))
	return string(text)
}
