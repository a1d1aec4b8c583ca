package suite

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"
)

// quoted matches what the shell takes as quoted text.
var quoted = regexp.MustCompile(`\\.|'[^']*'|"(\\.|[^"\\])*"`)

// quotes are the characters that start such text.
const quotes = `'"`

// mayBeOpen matches what can leave a command unfinished, once its closed quotes are removed.
var mayBeOpen = regexp.MustCompile("['\"`({]|(\\||&&|[<>])$|(^|[;&|])\\s*(if|for|while|until|case)\\s")

// parseOnly defines a shell function that parses its argument without running it. A shell parses a
// whole line before it runs any of it, and the first thing on this line returns.
const parseOnly = `parse() { eval "return 0; $1"; }` + "\n"

// checkSyntax catches a line that was cut short, or wrapped by an editor. With an error it returns
// the index of the command at fault. One shell checks them all, since starting one for each of
// 100,000 lines would take minutes.
func checkSyntax(ctx context.Context, commands []string) (int, error) {
	var doubtful []int
	script := bytes.NewBufferString(parseOnly)
	for i, command := range commands {
		bare := quoted.ReplaceAllString(command, "_")
		if strings.HasSuffix(bare, `\`) {
			return i, errors.New("the command ends in a backslash, but a test must fit on one line")
		}
		if mayBeOpen.MatchString(bare) {
			doubtful = append(doubtful, i)
			script.WriteString("parse '" + strings.ReplaceAll(command, "'", `'\''`) + "' || exit; echo\n")
		}
	}
	if len(doubtful) == 0 {
		return 0, nil
	}
	shell := exec.CommandContext(ctx, "sh")
	shell.Stdin = script
	accepted, err := shell.Output() // One line feed for each command that was accepted.
	first := doubtful[min(len(accepted), len(doubtful)-1)]
	if _, refused := errors.AsType[*exec.ExitError](err); refused && ctx.Err() == nil {
		// Asked about the command alone, the shell words its complaint without the function above.
		complaint, _ := exec.CommandContext(ctx, "sh", "-n", "-c", commands[first]).CombinedOutput()
		err = errors.New("the command is malformed or truncated: " + string(bytes.TrimSpace(complaint)))
	}
	return first, err
}
