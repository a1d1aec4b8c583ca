package rulegen

import (
	"errors"
	"strings"
	"unicode"

	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// pattern matches whole test names. Only * is special, because names are full of brackets, dots
// and question marks: it matches any text. A backslash makes the next character plain.
type pattern struct {
	text  string
	parts []string // the plain text around the wildcards
	// tree is set for Bazel's //package/..., and is the package.
	tree string
}

// cutPattern splits a line after its first word, which may be in quotes. It keeps backslashes.
func cutPattern(line string) (word, rest string, err error) {
	ends, start := unicode.IsSpace, 0
	if quote := rune(line[0]); quote == '"' || quote == '\'' {
		ends, start = func(r rune) bool { return r == quote }, 1
	}
	escaped := false
	for i, r := range line[start:] {
		if !escaped && ends(r) {
			if i == 0 {
				return "", "", errors.New("the pattern is empty")
			}
			return line[start : start+i], line[2*start+i:], nil
		}
		escaped = !escaped && r == '\\'
	}
	if start > 0 {
		return "", "", errors.New("the pattern's closing quote is missing")
	}
	return line, "", nil
}

func compilePattern(text string) pattern {
	p := pattern{text: text}
	plain := rules.PlainLabel(text)
	if strings.HasPrefix(plain, "//") || strings.HasPrefix(plain, "@") && strings.Contains(plain, "//") {
		if strings.HasSuffix(plain, ":all") {
			plain = strings.TrimSuffix(plain, "all") + "*"
		}
		if tree, ok := strings.CutSuffix(strings.TrimSuffix(plain, ":*"), "/..."); ok {
			p.tree = tree
			return p
		}
	}
	var part strings.Builder
	for i := 0; i < len(plain); i++ {
		switch {
		case plain[i] == '*':
			p.parts = append(p.parts, part.String())
			part.Reset()
			continue
		case plain[i] == '\\' && i+1 < len(plain):
			i++
		}
		part.WriteByte(plain[i])
	}
	p.parts = append(p.parts, part.String())
	return p
}

// exact returns the one name that a pattern with no wildcard matches.
func (p pattern) exact() (name string, ok bool) {
	if len(p.parts) != 1 {
		return "", false
	}
	return p.parts[0], true
}

func (p pattern) matches(name string) bool {
	if p.tree != "" {
		rest, ok := strings.CutPrefix(name, p.tree)
		return ok && rest != "" && (rest[0] == '/' || rest[0] == ':')
	}
	if exact, ok := p.exact(); ok {
		return name == exact
	}
	rest, ok := strings.CutPrefix(name, p.parts[0])
	last := len(p.parts) - 1
	for i := 1; ok && i < last; i++ {
		_, rest, ok = strings.Cut(rest, p.parts[i])
	}
	return ok && strings.HasSuffix(rest, p.parts[last])
}
