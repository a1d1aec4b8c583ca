package suite

import (
	"slices"
	"strings"
	"testing"
)

func TestWindowsCommandsAreCheckedByCmdsRules(t *testing.T) {
	for command, valid := range map[string]bool{
		`dir C:\`: true, `echo it's`: true, `"C:\a b\t.exe" "x|"`: true, `echo ^|`: true, `t.exe "a \" b"`: true,
		`t.exe ^`: false, `t.exe "a`: false, `t.exe &&`: false, `t.exe >`: false, strings.Repeat("a", 9000): false,
	} {
		if _, err := checkSyntax(t.Context(), []string{command}); (err == nil) != valid {
			t.Errorf("%.20s: %v", command, err)
		}
	}
}

func TestWindowsVariablesIgnoreCase(t *testing.T) {
	got, err := environment{modify: []string{`PATH=path_list_prepend:C:\dlls`}}.apply([]string{`Path=C:\Windows`})
	if err != nil || !slices.Equal(got, []string{`PATH=C:\dlls;C:\Windows`}) {
		t.Errorf("got %q, %v", got, err)
	}
}
