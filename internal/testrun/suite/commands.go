package suite

import (
	"context"
	"errors"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/process"
)

// ReadCommands lists a command file: one test a line, COMMAND or NAME<tab>COMMAND, run by `sh -c`
// (cmd.exe on Windows) in the caller's folder. Blank lines and lines that start with # are skipped. A command with no
// name is its own name, and its repeats are numbered.
func ReadCommands(ctx context.Context, path string) ([]Test, error) {
	text, err := document.ReadText(path)
	if err != nil {
		return nil, err
	}
	var tests []Test
	var commands []string
	names, firstUse := namer{}, map[string]int{}
	for i, line := range strings.Split(string(text), "\n") {
		if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
			continue
		}
		name, command, err := splitLine(line)
		if err != nil {
			return nil, &document.Error{Path: path, Line: i + 1, Err: err}
		}
		if first, taken := firstUse[name]; taken {
			return nil, document.Errorf(path, i+1, "the name %q is already used on line %d", name, first)
		}
		if name == "" {
			name = command
		}
		name = names.unique(name)
		firstUse[name] = i + 1
		tests = append(tests, Test{Name: name, Argv: process.Shell(command)})
		commands = append(commands, command)
	}
	if i, err := checkSyntax(ctx, commands); err != nil {
		return nil, &document.Error{Path: path, Line: firstUse[tests[i].Name], Err: err}
	}
	return tests, nil
}

// splitLine returns an empty name for a line that has none.
func splitLine(line string) (name, command string, err error) {
	if strings.ContainsRune(line, 0) {
		return "", "", errors.New("the line has a NUL byte: this is not a text file")
	}
	name, command, named := strings.Cut(strings.TrimLeft(line, " \t"), "\t")
	name, command = strings.TrimSpace(name), strings.TrimSpace(command)
	switch {
	case !named || quoteSpans(name, command):
		return "", strings.TrimSpace(line), nil
	case command == "" || command[0] == '#':
		return "", "", errors.New("no command follows the tab: write NAME<tab>COMMAND, or remove the tab")
	case strings.ToValidUTF8(name, "") != name:
		return "", "", errors.New("the name is not UTF-8 text")
	}
	return name, command, nil
}

// quoteSpans reports whether the tab between two texts stands inside a command's quotes.
func quoteSpans(before, after string) bool {
	open := func(text string) bool { return strings.ContainsAny(quoted.ReplaceAllString(text, ""), quotes) }
	return open(before) && open(after) && !open(before+after)
}
