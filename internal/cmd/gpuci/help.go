package gpuci

import "github.com/spf13/cobra"

const (
	description = `gpuci runs GPU test suites on shared cards. It measures each test's GPU memory, and runs together
the tests that fit. Start with "gpuci test"; it needs no set-up.`

	examples = `  gpuci test --ctest build
  gpuci test --pytest tests
  gpuci test --bazel //...
  gpuci check`
)

// sections are the headings of the help, with their commands in the order shown.
var sections = []struct {
	title    string
	commands []string
}{
	{"Run tests:", []string{"test", "bazel", "status", "doctor"}},
	{"Check a machine or a job:", []string{"check", "bench", "topology"}},
	{"The steps of gpuci test, for rules that are checked in:", []string{"profile", "rules", "run"}},
}

// arrangeHelp puts the commands under their headings.
func arrangeHelp(root *cobra.Command) {
	cobra.EnableCommandSorting = false
	byName := map[string]*cobra.Command{}
	for _, command := range root.Commands() {
		byName[command.Name()] = command
	}
	for _, section := range sections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, name := range section.commands {
			byName[name].GroupID = section.title
			root.RemoveCommand(byName[name]) // The help lists commands in the order in which they were added.
			root.AddCommand(byName[name])
		}
	}
}
