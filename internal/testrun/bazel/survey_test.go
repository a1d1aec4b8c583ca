package bazel

import (
	"slices"
	"strings"
	"testing"
)

func TestOtherRepositoriesAreNamedCanonically(t *testing.T) {
	if got := Patterns([]string{"//a:b", "@dep+//:t", "@@dep+//:t"}); !slices.Equal(got, []string{"//a:b", "@@dep+//:t", "@@dep+//:t"}) {
		t.Errorf("got %q", got)
	}
}

func TestAFlagsValueIsNotTakenForAPattern(t *testing.T) {
	got := withoutPatterns(strings.Fields("--run_under //a:b //a:b -k //c/..."), []string{"//a:b", "//c/..."})
	if want := strings.Fields("--run_under //a:b -k"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
