package testenv

import (
	"strings"
	"testing"
)

// WantText fails the test for each of the parts that the text lacks.
func WantText(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
