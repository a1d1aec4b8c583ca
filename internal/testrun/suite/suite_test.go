package suite

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/exit"
)

// Package runner compares whole runs with those of ctest and pytest.

func listCommands(t *testing.T, text string) (map[string]string, error) {
	t.Helper()
	source := Source{Commands: filepath.Join(t.TempDir(), "tests.txt")}
	if err := os.WriteFile(source.Commands, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	tests, err := source.List(t.Context())
	commands := map[string]string{}
	for _, test := range tests {
		commands[test.Name] = test.Argv[2]
	}
	return commands, err
}

func TestCommandFileSpellings(t *testing.T) {
	const clean = "# comment\nsmall one\t./t --gpu # why\necho 'a\tb' \"it's\"\n./t\n./t\nloop\tfor i in 1 2; do (./t); done\n"
	want := map[string]string{
		"small one": "./t --gpu # why", "./t": "./t", "./t #2": "./t",
		"echo 'a\tb' \"it's\"": "echo 'a\tb' \"it's\"", "loop": "for i in 1 2; do (./t); done",
	}
	for name, text := range map[string]string{
		"clean":       clean,
		"windows":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": strings.ReplaceAll(clean, "\n", "\n\n \t\n"),
		"spaces":      "  " + strings.NewReplacer("\n", "  \n  ", "one\t", "one \t\t ").Replace(clean),
		"indented":    strings.ReplaceAll(clean, "\n", "\n\t"),
		"no last end": strings.TrimSpace(clean),
	} {
		got, err := listCommands(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestMalformedCommandFile(t *testing.T) {
	for line, want := range map[string]string{
		"a\tfalse":              `:2: the name "a" is already used on line 1`,
		"b\t":                   ":2: no command follows the tab",
		"b\techo 'cut sho":      ":2: the command is malformed or truncated",
		"b\t./t &&":             ":2: the command is malformed or truncated",
		"b\tif true; then ./t":  ":2: the command is malformed or truncated",
		"b\t./t $(date":         ":2: the command is malformed or truncated",
		"b\t./t \\\n  --option": ":2: the command ends in a backslash",
		"b\t./t\x00\x00":        ":2: the line has a NUL byte",
		"caf\xe9\t./t":          ":2: the name is not UTF-8",
	} {
		_, err := listCommands(t, "a\ttrue\n"+line)
		if exit.StatusOf(err) != exit.Usage || !strings.Contains(err.Error(), "tests.txt"+want) {
			t.Errorf("%q: %v, want status 2 and %s", line, err, want)
		}
	}
	if _, err := listCommands(t, "# nothing\n"); exit.StatusOf(err) != exit.Usage {
		t.Errorf("a file with no tests: %v", err)
	}
}

func TestPytestVerdicts(t *testing.T) {
	test := Test{criteria: criteria{pytest: true}}
	for _, c := range []struct {
		code   int
		output string
		want   Verdict
	}{
		{0, "s.\n=== 1 passed, 1 skipped in 0.01s ===\n", Passed},
		{0, "2 skipped in 1.00s\n=== 1 passed in 0.01s ===\n", Passed},
		{0, "ss\n2 skipped, 3 deselected, 1 warning in 61.20s (0:01:01)\n", Skipped},
		{0, "\x1b[33m==== \x1b[33m\x1b[1m1 skipped\x1b[0m\x1b[33m in 0.01s\x1b[0m ====\n", Skipped},
		{5, "", Skipped},
		{2, "1 skipped in 0.01s", Failed},
	} {
		if got, _ := test.Judge(Ending{ExitCode: c.code, Output: outputOf(c.output)}); got != c.want {
			t.Errorf("status %d with %q: %s, want %s", c.code, c.output, got, c.want)
		}
	}
}

func TestTimeLimitPrecedence(t *testing.T) {
	for _, c := range []struct{ own, caller, suite, want time.Duration }{
		{1, 2, 3, 1}, {0, 2, 3, 2}, {0, 0, 3, 3}, {0, 0, 0, 0}, {NoTimeout, 2, 3, 0},
	} {
		if got := (&Test{Timeout: c.own, DefaultTimeout: c.suite}).TimeLimit(c.caller); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func names(tests []Test) string {
	var all []string
	for _, test := range tests {
		all = append(all, test.Name)
	}
	return strings.Join(all, " ")
}

// nested has a fixture whose setup needs another fixture and depends on an ordinary test.
func nested() []Test {
	return Select([]Test{
		{Name: "build"},
		{Name: "disk", Fixtures: Fixtures{Setup: []string{"disk"}}},
		{Name: "up", After: []string{"build"}, Fixtures: Fixtures{Setup: []string{"db"}, Required: []string{"disk"}}},
		{Name: "a", Fixtures: Fixtures{Required: []string{"db"}}},
		{Name: "b", Fixtures: Fixtures{Required: []string{"db"}}},
		{Name: "down", After: []string{"a", "b"}, Fixtures: Fixtures{Cleanup: []string{"db"}}},
		{Name: "unused", Fixtures: Fixtures{Setup: []string{"unused"}}},
	}, func(*Test) bool { return true })
}

func TestSelectBringsFixturesAndLeavesTheListAlone(t *testing.T) {
	tests := nested()
	got := Select(tests, func(t *Test) bool { return t.Name == "a" })
	if names(got) != "disk up a down" || !slices.Equal(got[3].After, []string{"a"}) || !slices.Equal(got[2].Requires, []string{"up"}) {
		t.Errorf("selected %+v", got)
	}
	if !slices.Equal(tests[5].After, []string{"a", "b"}) {
		t.Errorf("the original's dependencies became %v", tests[5].After)
	}
}

func TestPartsHoldAllThatTheirUnitsNeed(t *testing.T) {
	tests := nested()
	var got []string
	for _, unit := range Units(tests) {
		got = append(got, names(Part(tests, [][]*Test{unit})))
	}
	if diff := cmp.Diff([]string{"build disk up a down", "build disk up b down", "build", "unused"}, got); diff != "" {
		t.Errorf("parts (-want +got):\n%s", diff)
	}
}

func TestCycleIsNamed(t *testing.T) {
	err := checkAcyclic([]Test{{Name: "a", After: []string{"b"}}, {Name: "b", After: []string{"c"}}, {Name: "c", After: []string{"b"}}})
	if err == nil || !strings.HasSuffix(err.Error(), ": b -> c -> b") {
		t.Errorf("got %v", err)
	}
}

func TestCheckingCommandsRunsNoneOfThem(t *testing.T) {
	t.Chdir(t.TempDir())
	const harmless = "touch ran; (touch ran) && echo $(touch ran) `touch ran` >ran\n{ touch ran; } & touch 'ran'\n"
	if _, err := listCommands(t, harmless); err != nil {
		t.Error(err)
	}
	// Together these two lines would be one good command.
	_, err := listCommands(t, harmless+"touch ran; echo $(date\n}; touch ran; { )\n")
	if err == nil || !strings.Contains(err.Error(), "tests.txt:3: the command is malformed") {
		t.Errorf("got %v", err)
	}
	if exists("ran") {
		t.Error("a command was run")
	}
}
