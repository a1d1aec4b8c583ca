package envdump

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/gpuci/gpuci/internal/document"
)

func matters(name string) bool { return name == "RANK" || name == "ADDR" }

// forms all say that RANK is 3 and ADDR is a:1,b:2.
var forms = map[string]string{
	"env":                   "RANK=3\nLS_COLORS=rs=0:di=01;34\nADDR=a:1,b:2\n",
	"env -0":                "RANK=3\x00KEY=one\nRANK=9\x00ADDR=a:1,b:2\x00",
	"env -0, then echo":     "RANK=3\x00ADDR=a:1,b:2\x00\n",
	"dotenv":                "# job\n\nexport RANK='3'\n  ADDR=\"a:1,b:2\" # two\n",
	"spaces":                "RANK = 3 # third\nexport\tADDR= a:1,b:2 \n",
	"export -p":             "declare -x ADDR=\"a:1,b:2\"\ndeclare -x OLDPWD\ndeclare -x RANK=\"3\"\n",
	"one line":              "export RANK=3 ADDR=a:1,b:2\n",
	"semicolons":            "export RANK=3; export ADDR=a:1,b:2;\n",
	"joined quotes":         "export RANK=$'3'\nexport ADDR='a:1'\\,\"b:2\"\n",
	"continued line":        "export RANK=3 \\\n  ADDR=a:1,\\\nb:2\n",
	"the last one wins":     "RANK=0\nADDR=a:1,b:2\nRANK=3",
	"Windows":               "\ufeffRANK=3\r\nProgramFiles(x86)=C:\\Program Files\r\nADDR=a:1,b:2\r\n",
	"pasted":                "```\nme@box:~$ env\nRANK=3\nADDR=a:1,b:2\n```\n",
	"script":                "#!/bin/sh\nset -eu\nexport RANK=3\nADDR=a:1,b:2\nexport ADDR\n",
	"value of many lines":   "RANK=3\nKEY=-----BEGIN\nabc def\n-----END\nADDR=a:1,b:2\n",
	"quoted lines":          "RANK=3\nKEY=\"one\nRANK=9\n\"\nADDR=a:1,b:2\n",
	"lone quotes in values": "A='tis\nRANK=3\nB=\"x\nADDR=a:1,b:2\nC=o'clock\n",
	"shell function":        "RANK=3\nBASH_FUNC_module%%=() {  local x;\n RANK=9;\n}\nADDR=a:1,b:2\n",
}

func TestForms(t *testing.T) {
	for name, text := range forms {
		dumps, err := Parse("f", []byte(text), matters)
		if err != nil || len(dumps) != 1 || dumps[0].Vars["RANK"] != "3" || dumps[0].Vars["ADDR"] != "a:1,b:2" {
			t.Errorf("%s: got %q, %v", name, dumps, err)
		}
	}
}

func TestNothingIsExpanded(t *testing.T) {
	dumps, err := Parse("f", []byte("A=1\nexport RANK=\"$A\"\nADDR=$(hostname)\n"), matters)
	if err != nil || dumps[0].Vars["RANK"] != "$A" || dumps[0].Vars["ADDR"] != "$(hostname)" {
		t.Errorf("got %q, %v", dumps, err)
	}
}

func TestLabelledLinesGiveADumpForEachTask(t *testing.T) {
	want := []Dump{{"f#2", map[string]string{"RANK": "2", "A": "x"}}, {"f#10", map[string]string{"RANK": "10"}}}
	for _, text := range []string{"srun: job 7 queued\n 2: RANK=2\n10: RANK=10\n 2: A=x\n", "[10] RANK=10\n[2] A=x\n[2] RANK=2\n"} {
		if got, err := Parse("f", []byte(text), matters); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestRefusalsNameTheLineButNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "f:1: no variables here",
		"\x00":                        "f:1: no variables here",
		"hunter2\n":                   "f:1: expected NAME=VALUE",
		"A=1\nRANK: hunter2\n":        "f:2: expected RANK=VALUE",
		"A=1\nADDR=a:1,\nhunter2\n":   "f:3: expected NAME=VALUE",
		"A=1\nexport KEY=\"hunter2\n": "f:2: the quote in the value of KEY is never closed",
		"RANK='hunter2\n":             "f:1: the quote in the value of RANK is never closed",
		"A=1\x00hunter2":              "f:1: entry 2 of this NUL-separated dump",
	} {
		_, err := Parse("f", []byte(text), matters)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestQuotedValuesComeBackWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.StringOf(rapid.RuneFrom([]rune("ab=# \t\n'\"\\$;")))
		want := rapid.MapOfN(rapid.StringMatching(`[A-Z]{1,3}`), values, 1, 5).Draw(t, "vars")
		var single, double, separated string
		for _, name := range slices.Sorted(maps.Keys(want)) {
			single += "export " + name + "='" + strings.ReplaceAll(want[name], "'", `'\''`) + "'\n"
			double += "declare -x " + name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(want[name]) + "\"\n"
			separated += name + "=" + want[name] + "\x00"
		}
		for _, text := range []string{single, double, separated} {
			if got, err := Parse("f", []byte(text), matters); err != nil || !maps.Equal(got[0].Vars, want) {
				t.Fatalf("%q: got %q, %v", text, got, err)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, text := range forms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		dumps, err := Parse("f", []byte(text), matters)
		if fault, ok := errors.AsType[*document.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Fatalf("%v has no line", err)
		}
		if err == nil && (len(dumps) == 0 || slices.ContainsFunc(dumps, func(d Dump) bool { return len(d.Vars) == 0 })) {
			t.Fatalf("got %q, with nothing to check", dumps)
		}
	})
}
