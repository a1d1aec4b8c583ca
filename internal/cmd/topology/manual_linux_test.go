package topology

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheManualsExamples(t *testing.T) {
	m := testenv.NewMachine(t)
	for _, page := range []string{"check-job.md", "reference/topology.md", "reference/launchers.md"} {
		blocks := regexp.MustCompile("(?s)```console(\n.*?\n)```").FindAllStringSubmatch(readFile(t, "../../../docs/"+page), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no examples", page)
		}
		for _, block := range blocks {
			for _, example := range strings.Split(block[1], "\n$ ")[1:] {
				line, want, _ := strings.Cut(example, "\n")
				result := m.Run(shell(t, m, line))
				if diff := cmp.Diff(strings.TrimSuffix(want, "\n")+"\n", result.Stdout+result.Stderr); diff != "" {
					t.Errorf("%s: %s (-manual +got):\n%s", page, line, diff)
				}
			}
		}
	}
}

func TestTheManualsPictureIsCurrent(t *testing.T) {
	want := readFile(t, "../../../docs/images/topology.svg")
	inFolder(t, nil)
	if run(t, 0, "check bridged.yaml --svg out"); readFile(t, "out") != want {
		t.Error("redraw it: gpuci-topology check examples/topology/bridged.yaml --svg docs/images/topology.svg")
	}
}

func TestTheManualExplainsEveryCode(t *testing.T) {
	var codes, explained []string
	for _, code := range finding.Codes() {
		codes = append(codes, string(code))
	}
	for _, match := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(readFile(t, "../../../docs/reference/findings.md"), -1) {
		explained = append(explained, match[1])
	}
	slices.Sort(codes)
	slices.Sort(explained)
	if diff := cmp.Diff(codes, explained); diff != "" || len(codes) == 0 {
		t.Errorf("(-code +manual):\n%s", diff)
	}
}
