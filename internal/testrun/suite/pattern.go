package suite

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// pattern is a regular expression in CMake's dialect. It differs from Go's in ways that change
// verdicts: a backslash only quotes (`\d` is the letter d), braces are plain characters, a
// backslash in brackets is itself, and a dot matches a line feed.
type pattern struct {
	source string
	re     *regexp.Regexp // Nil if source is malformed: CTest then never finds a match.
}

func (p pattern) String() string { return p.source }

func compilePatterns(sources []string) []pattern {
	patterns := make([]pattern, len(sources))
	for i, source := range sources {
		patterns[i].source = source
		if translated, err := translate(source); err == nil {
			patterns[i].re, _ = regexp.Compile(translated)
		}
	}
	return patterns
}

// translate rewrites a CMake expression in Go's syntax.
func translate(source string) (string, error) {
	var out strings.Builder
	out.WriteString("(?s)")
	repeatable := false
	for rest := source; rest != ""; {
		c, width := utf8.DecodeRuneInString(rest)
		rest = rest[width:]
		switch c {
		case '*', '+', '?':
			if !repeatable {
				return "", fmt.Errorf("%c follows nothing", c)
			}
			out.WriteRune(c)
		case '^', '$', '.', '(', ')', '|':
			out.WriteRune(c)
		case '[':
			class, after, err := translateClass(rest)
			if err != nil {
				return "", err
			}
			out.WriteString(class)
			rest = after
		case '\\':
			if rest == "" {
				return "", errors.New("trailing backslash")
			}
			quoted, width := utf8.DecodeRuneInString(rest)
			rest = rest[width:]
			out.WriteString(regexp.QuoteMeta(string(quoted)))
		default:
			out.WriteString(regexp.QuoteMeta(string(c)))
		}
		repeatable = !strings.ContainsRune("*+?(|", c)
	}
	return out.String(), nil
}

// translateClass rewrites the bracket expression that opens just before text.
func translateClass(text string) (class, rest string, err error) {
	var out strings.Builder
	out.WriteByte('[')
	text, negated := strings.CutPrefix(text, "^")
	if negated {
		out.WriteByte('^')
	}
	for i, c := range text {
		switch {
		case c == ']' && i > 0:
			return out.String() + "]", text[i+1:], nil
		case c == '-' && i > 0 && !strings.HasPrefix(text[i+1:], "]"):
			out.WriteByte('-')
		default:
			fmt.Fprintf(&out, `\x{%x}`, c)
		}
	}
	return "", "", errors.New("unmatched [")
}
