package topology

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// shell returns a command that runs a line in the examples' folder, with the built tool on its path.
func shell(t *testing.T, m *testenv.Machine, line string) *exec.Cmd {
	bin := t.TempDir()
	for name, tool := range map[string]string{"gpuci": "gpuci", "gpuci-topology": "topology"} {
		if err := os.Symlink(testenv.Tool(t, tool), filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	cmd := m.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = examples, []string{"PATH=" + bin + ":" + os.Getenv("PATH"), noExitDelay}
	return cmd
}

func TestThirtyTwoProcessesCheckTheirOwnLocalRanks(t *testing.T) {
	m := testenv.NewMachine(t)
	stdout := m.Run(shell(t, m, "gpuci-topology launch -n 32 -- gpuci-topology check colossalai_3d.yaml --self --strict")).Want(0).Stdout
	if lines := strings.Count(stdout, "\n"); lines != 32 {
		t.Errorf("%d lines in:\n%s", lines, stdout)
	}
	for r := range 32 {
		testenv.WantText(t, stdout, fmt.Sprintf("[%d] rank %[1]d of 32 has local ranks dp=%d pp=%d tp=%d model=%d 3d-weight=%d 3d-input=%d 3d-output=%d ",
			r, r/16, r/8%2, r%8, r%16, r%2, r/2%2, r/4%2))
	}
}

func TestOnlyTheRankWithAWrongRowFails(t *testing.T) {
	m := testenv.NewMachine(t)
	result := m.Run(shell(t, m, `gpuci-topology launch -n 4 --launcher paddle -- sh -c `+
		`'echo "tp: [0, 1, 1, 1]" | gpuci-topology check --framework paddle --sizes dp=2,tp=2 --expect - --self'`)).Want(1)
	testenv.WantText(t, result.Stdout, "[2] error [unexpected-local-rank]: rank 2 has tp local rank 0, but the table expects 1")
	testenv.WantText(t, result.Stderr, "process 2 failed: exit status 1")
}

func TestLaunchedEnvironmentsPipeIntoEnv(t *testing.T) {
	m := testenv.NewMachine(t)
	testenv.WantText(t, m.Run(shell(t, m, "gpuci-topology launch -n 3 -- env | gpuci-topology env - --strict")).Want(0).Stdout, "stdin#2  torchrun  worker  2 of 3")
}

func TestLaunchStopsItsJob(t *testing.T) {
	m := testenv.NewMachine(t)
	p := m.Start(shell(t, m, `exec gpuci-topology launch -n 2 -- sh -c 'trap "echo stopped; exit" TERM; echo up; while :; do sleep 0.01; done'`))
	p.Expect("[0] up")
	p.Expect("[1] up")
	p.Signal(syscall.SIGTERM)
	testenv.WantText(t, p.Wait().Want(3).Stdout, "[0] stopped", "[1] stopped")

	testenv.WantText(t, m.Run(shell(t, m, "gpuci-topology launch -n 2 -- yes | head -1")).Stderr, "stopped the job", "broken pipe")
	testenv.WantText(t, m.Run(shell(t, m, "gpuci-topology launch -n 2 -- no-such-program")).Want(2).Stderr, `cannot run "no-such-program"`)
}
