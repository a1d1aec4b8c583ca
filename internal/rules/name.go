package rules

import (
	"strconv"
	"strings"
	"unicode"
)

// PlainLabel spells a Bazel label as profiles and rules do: "//a:b" in the main repository and
// "@repo//a:b" in another. Any other name is returned as it is.
func PlainLabel(name string) string {
	rest := strings.TrimLeft(name, "@")
	switch {
	case rest == name || !strings.Contains(rest, "//"):
		return name
	case strings.HasPrefix(rest, "//"):
		return rest
	}
	return "@" + rest
}

// Printable quotes a name, or other text of the user's, that would break a line or steer a terminal.
func Printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
