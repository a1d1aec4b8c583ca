package process

import (
	"slices"
	"strings"
)

// Getenv looks a name up in a list of NAME=VALUE settings, of which the last wins.
func Getenv(env []string, name string) (value string, set bool) {
	for _, setting := range slices.Backward(env) {
		if len(setting) > len(name) && setting[len(name)] == '=' && VariableKey(setting[:len(name)]) == VariableKey(name) {
			return setting[len(name)+1:], true
		}
	}
	return "", false
}

// LastSettings drops every setting that a later one replaces: C programs would read the first.
func LastSettings(env []string) []string {
	seen := make(map[string]bool, len(env))
	kept := make([]string, 0, len(env))
	for _, setting := range slices.Backward(env) {
		if key := keyOf(setting); !seen[key] {
			seen[key] = true
			kept = append(kept, setting)
		}
	}
	slices.Reverse(kept)
	return kept
}

// keyOf allows for the names that start with "=", in which Windows keeps each drive's current folder.
func keyOf(setting string) string {
	first := min(1, len(setting))
	rest, _, _ := strings.Cut(setting[first:], "=")
	return VariableKey(setting[:first+len(rest)])
}
