package rules

import "strings"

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
