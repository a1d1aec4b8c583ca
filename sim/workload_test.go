package sim

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestWorkloadSteps(t *testing.T) {
	m := testenv.NewMachine(t)
	for _, c := range []struct {
		steps  []string
		status int
		output string
	}{
		{[]string{"print=a=b", "warn=c", "exit=7", "print=never"}, 7, "a=b\nc\n"},
		{[]string{"need=2", "print=ran"}, 0, "ran\n"},
		{[]string{"need=3", "exit=1"}, 0, "SKIPPED: needs 3 cards, sees 2\n"},
		{[]string{"[", "[", "print=inner", "]", "join", "exit=5", "]", "join"}, 5, "inner\n"},
		{[]string{"leave=4MiB", "alloc=4MiB", "free", "free", "alloc=15.5GiB"}, 0, ""},
		{[]string{"ignore=15", "raise=15", "raise=9"}, -1, ""},
		{[]string{"alloc=5"}, 2, "workload: not a size such as 512MiB: 5\n"},
		{[]string{"hold=-1s"}, 2, "workload: not a duration such as 20ms: -1s\n"},
		{[]string{"alloc"}, 2, "workload: unknown step: alloc\n"},
		{[]string{"[", "pid"}, 2, "workload: no match: [\n"},
	} {
		result := m.Run(m.Command(m.Workload, c.steps...)).Want(c.status)
		equal(t, result.String(), result.Stdout+result.Stderr, c.output)
	}
}

func TestWorkloadWaitsForAFIFO(t *testing.T) {
	m := testenv.NewMachine(t)
	fifo := filepath.Join(m.Dir, "fifo")
	must(t, syscall.Mkfifo(fifo, 0o600))
	p := m.Start(m.Command(m.Workload, "wait="+fifo, "print=released"))
	// Opening it blocks until the workload reads.
	must(t, os.WriteFile(fifo, []byte("\n"), 0o600))
	equal(t, "output", p.Wait().Want(0).Stdout, "released\n")
}
