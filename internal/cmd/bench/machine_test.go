package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gpuci/gpuci/cuda/kernels"
	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

const mib = size.MiB

// small makes a card whose sampled chunks are 1 MiB, so that a run takes little of the host's time.
const small = ":bandwidth=10.24:l2=16KiB"

// brief takes the fewest samples and chunks.
const brief = "--sample-budget 0 --sweep-budget 1ns --link-size 4MiB "

// machine runs the built command on simulated cards.
type machine struct {
	*testenv.Machine
	t *testing.T
}

// newMachine also makes the test parallel. The cards are described as testenv.Cards takes them.
func newMachine(t *testing.T, cards string, settings ...testenv.Setting) machine {
	t.Helper()
	if _, err := kernels.Image(); err != nil && os.Getenv("TEST_SRCDIR") == "" {
		testenv.Skip(t, testenv.NeedsBazel, "for the kernels")
	}
	t.Parallel()
	return machine{testenv.NewMachine(t, append(settings, testenv.Cards(cards))...), t}
}

func (m machine) command(line string) *exec.Cmd {
	cmd := m.Command(testenv.Tool(m.t, "bench"), strings.Fields(line)...)
	cmd.Dir = m.Dir
	return cmd
}

func (m machine) run(status int, line string) testenv.Result {
	m.t.Helper()
	return m.Run(m.command(line)).Want(status)
}

// report makes a brief run.
func (m machine) report(status int, line string) *bandwidth.Report {
	m.t.Helper()
	return decode[bandwidth.Report](m.t, m.run(status, brief+"--json "+line).Stdout)
}

// wantReleased fails unless every context was destroyed, and was empty by then.
func (m machine) wantReleased() {
	m.t.Helper()
	record := m.Record()
	closed := slices.DeleteFunc(slices.Clone(record.Events), func(e testenv.Event) bool { return e.Event != "close" })
	if len(closed) == 0 || len(closed) != len(record.Holdings) || len(record.Leaks()) > 0 {
		m.t.Errorf("the bench did not release all that it made:\n%s", record)
	}
}

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return &value
}

// wantVerdicts checks each card's verdict, and returns the findings and causes as text.
func wantVerdicts(t *testing.T, report *bandwidth.Report, want ...bandwidth.Verdict) string {
	t.Helper()
	var (
		got   []bandwidth.Verdict
		lines []string
	)
	for _, finding := range report.Findings {
		lines = append(lines, finding.Message)
	}
	for _, card := range report.Cards {
		got, lines = append(got, card.Verdict), append(lines, card.Causes...)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the verdicts are %v, want %v: %q", got, want, lines)
	}
	return strings.Join(lines, "\n")
}

func wantNear(t *testing.T, what any, got, want float64) {
	t.Helper()
	if got < 0.95*want || got > 1.01*want {
		t.Errorf("%v is %v GB/s, want about %v", what, got, want)
	}
}
