package suite

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"unicode/utf16"
)

// quoted matches what cmd.exe takes as quoted text. A backslash is an ordinary character there.
var quoted = regexp.MustCompile(`\^.|"[^"]*"`)

// quotes are the characters that start such text.
const quotes = `"`

// longestCommand is cmd.exe's limit of 8191 characters, less room for its own path and options.
const longestCommand = 8100

// checkSyntax catches a line that was cut short, or wrapped by an editor. With an error it returns
// the index of the command at fault. cmd.exe cannot parse a line without running it.
func checkSyntax(_ context.Context, commands []string) (int, error) {
	for i, command := range commands {
		switch bare := quoted.ReplaceAllString(command, "_"); {
		case len(utf16.Encode([]rune(command))) > longestCommand:
			return i, errors.New("the command is too long for cmd.exe: put it in a batch file or a script")
		case strings.HasSuffix(bare, "^"):
			return i, errors.New("the command ends in a caret, but a test must fit on one line")
		case strings.Contains(bare, `"`) && !strings.Contains(command, `\"`):
			return i, errors.New("the command is malformed or truncated: a quote is not closed")
		case strings.HasSuffix(bare, "&&") || strings.ContainsAny(bare[len(bare)-1:], "|<>"):
			return i, errors.New("the command is malformed or truncated: it ends in an operator")
		}
	}
	return 0, nil
}
