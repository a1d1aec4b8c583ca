package sim

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

const (
	mib        = 1 << 20
	contextMiB = 128
)

// card is a line of sim/inspect's output.
type card struct {
	Name, UUID             string
	TotalMiB               int `json:"total_mib"`
	ReservedMiB            int `json:"reserved_mib"`
	UsedMiB                int `json:"used_mib"`
	Utilisation            int
	Compute, Graphics, MPS []process
	Errors                 map[string]string
}

type process struct {
	PID   int
	Bytes uint64
}

func inspector(t *testing.T, m *testenv.Machine) *exec.Cmd {
	return m.Command(testenv.File(t, "sim/inspect/inspect"))
}

func inspect(t *testing.T, m *testenv.Machine) []card {
	return parseCards(t, m.Run(inspector(t, m)))
}

func parseCards(t *testing.T, result testenv.Result) []card {
	var cards []card
	for line := range strings.Lines(result.Want(0).Stdout) {
		var c card
		must(t, json.Unmarshal([]byte(line), &c))
		cards = append(cards, c)
	}
	return cards
}

// hold starts a command of the workload, and returns when it has done its steps.
func hold(m *testenv.Machine, cmd *exec.Cmd) *testenv.Process {
	cmd.Args = append(cmd.Args, "print=holding", "wait")
	p := m.Start(cmd)
	p.Expect("holding")
	return p
}

func withEnv(cmd *exec.Cmd, variables ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, variables...)
	return cmd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("want %q in:\n%s", want, text)
	}
}
