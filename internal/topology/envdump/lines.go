package envdump

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/gpuci/gpuci/internal/document"
)

var (
	// assignment matches up to a value; it captures the shell's keyword and the name.
	assignment = regexp.MustCompile(`^[\s\x{a0}]*((?:export|declare[ \t]+-\w+|typeset[ \t]+-\w+)[ \t]+)?([A-Za-z_][\w.%()/:-]*)[ \t]*=`)
	// noise is a line that sets nothing: a comment, a prompt, a code fence, or an export with no value.
	noise = regexp.MustCompile("^[\\s\\x{a0}]*(?:$|#|```|\\S*\\$(?: |$)|set [-+]|(?:export|declare -\\w+|typeset -\\w+)(?: +\\w+)+\\s*$)")
	// firstWord finds the name in a broken assignment.
	firstWord = regexp.MustCompile(`^\s*(?:export\s+|setenv\s+|set\s+|-\s+)?"?(\w+)`)
)

// reader reads the lines of one process's dump.
type reader struct {
	path    string
	lines   []line // those not yet read
	matters func(name string) bool
	vars    map[string]string
	last    string // the name last set
	// unclosed notes the quotes that no later line closes, so that each is sought once.
	unclosed map[byte]bool
}

func parseLines(path string, lines []line, matters func(string) bool) (map[string]string, error) {
	r := reader{path: path, lines: lines, matters: matters, vars: map[string]string{}, unclosed: map[byte]bool{}}
	for len(r.lines) > 0 {
		l := r.lines[0]
		r.lines = r.lines[1:]
		if err := r.read(l); err != nil {
			return nil, err
		}
	}
	if len(r.vars) == 0 {
		return nil, noVariables(path)
	}
	return r.vars, nil
}

func (r *reader) read(l line) error {
	match := assignment.FindStringSubmatch(l.text)
	if match == nil {
		return r.readNonAssignment(l)
	}
	text, isShell := l.text, match[1] != ""
	if isShell {
		text = r.withContinuations(text)
	}
	// A line of a script may set several variables.
	for ; match != nil; match, isShell = assignment.FindStringSubmatch(text), true {
		var closed bool
		if text, closed = r.assign(match[2], text[len(match[0]):], isShell); !closed {
			return document.Errorf(r.path, l.number, "the quote in the value of %s is never closed", match[2])
		}
	}
	return nil
}

// assign sets a variable from the text after its equals sign, and returns any
// further assignments.
func (r *reader) assign(name, text string, isShell bool) (rest string, closed bool) {
	r.last = name
	if strings.HasPrefix(text, "() {") {
		r.skipFunction(text)
		return "", true
	}
	text = strings.TrimRight(strings.TrimLeftFunc(text, unicode.IsSpace), "\u00a0")
	if !isShell && !isQuoted(text) {
		r.vars[name] = withoutComment(text)
		return "", true
	}
	value, rest, ok := r.word(text)
	if rest = strings.TrimLeft(rest, " \t;"); !ok || !assignment.MatchString(rest) && withoutComment(" "+rest) != "" {
		value = withoutComment(text) // Not shell syntax after all, but env's literal value.
	}
	r.vars[name] = value
	return rest, ok || !isShell && !r.matters(name)
}

// withContinuations joins the lines that a backslash continues. It leaves alone
// a line with a single quote, within which a backslash is plain text.
func (r *reader) withContinuations(text string) string {
	var joined strings.Builder
	for len(r.lines) > 0 && (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 && !strings.Contains(text, "'") {
		joined.WriteString(text[:len(text)-1])
		text, r.lines = r.lines[0].text, r.lines[1:]
	}
	return joined.String() + text
}

// readNonAssignment handles a line that is no assignment. In the output of env it is the
// rest of a value of several lines.
func (r *reader) readNonAssignment(l line) error {
	if noise.MatchString(l.text) {
		return nil
	}
	if word := firstWord.FindStringSubmatch(l.text); word != nil && r.matters(word[1]) {
		return document.Errorf(r.path, l.number, "expected %s=VALUE", word[1])
	}
	if r.last == "" || r.matters(r.last) {
		return document.Errorf(r.path, l.number, "expected NAME=VALUE")
	}
	r.vars[r.last] += "\n" + l.text
	return nil
}

// skipFunction passes over an exported shell function, whose body may assign variables.
func (r *reader) skipFunction(first string) {
	if strings.HasSuffix(first, "}") && strings.Count(first, "{") == strings.Count(first, "}") {
		return
	}
	for len(r.lines) > 0 {
		text := r.lines[0].text
		if r.lines = r.lines[1:]; strings.TrimRight(text, " \t") == "}" {
			return
		}
	}
}

func isQuoted(text string) bool {
	return strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'")
}

func withoutComment(text string) string {
	for _, mark := range []string{" #", "\t#"} {
		text, _, _ = strings.Cut(text, mark)
	}
	return strings.TrimSpace(text)
}
