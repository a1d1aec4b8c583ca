package jobfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/topology/placement"
)

func TestHostfiles(t *testing.T) {
	for text, want := range map[string]string{
		"a slots=8\nb slots=8\nc slots=4\n":                         "[a b]:8 [c]:4",
		"\ufeff# rack 1\r\n\r\na\tslots = 8 max_slots=16 # new\r\n": "[a]:8",
		"me@a:2\nb:2:binding=map=0,1\nfd00::1 slots=2\n":            "[a b fd00::1]:2",
		"a\na\nb\nb\nc\n":                      "[a b]:2 [c]:0",
		"```\na slots=0\nb max-slots=4\n```\n": "[b]:4",
		"a slots=8\nb slots=8\na slots=8\n":    "hosts:3: a is repeated from line 1",
		"a 8\n":                                `hosts:1: expected slots=N after the host, not "8"`,
		"a slot=8\n":                           `hosts:1: "slot" is not a key`,
		"a slots=\n":                           "hosts:1: expected slots=N",
		"a slots=eight\n":                      `hosts:1: "eight" is not a number of slots`,
		"a:99999999999\n":                      "is not a number of slots",
		"a,b\n":                                "hosts:1: expected a host's name",
		"# none yet\n":                         "hosts:1: no hosts here",
	} {
		path := filepath.Join(t.TempDir(), "hosts")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		machines, err := LoadHostfile(path, placement.Machine{})
		var got []string
		for _, m := range machines {
			got = append(got, fmt.Sprintf("%v:%d", m.Hosts, m.RanksPerNode))
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && strings.Join(got, " ") != want {
			t.Errorf("%q: got %v and %v, want %s", text, got, err, want)
		}
	}
}

func TestEscapesThatOnlyJSONHas(t *testing.T) {
	for escaped, want := range map[string]string{`rack \ud83d\ude80`: "rack \U0001F680", `a\/b`: "a/b", `a\\/b`: `a\/b`, `\\ud83d\u00e9`: `\ud83dé`} {
		root, err := parseYAML("job", []byte(`{"name": "`+escaped+`"}`))
		if err != nil || root.Content[1].Value != want {
			t.Errorf("%s: got %+v and %v, want %s", escaped, root.Node, err, want)
		}
	}
}
