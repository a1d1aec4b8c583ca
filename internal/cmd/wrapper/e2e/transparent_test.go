package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

var everyGroup = map[string]string{"cpu": "--group cpu", "shared": "--memory 1GiB", "exclusive": "--group exclusive"}

func TestArgumentsStreamsAndStatusAreUnchanged(t *testing.T) {
	for group, flags := range everyGroup {
		t.Run(group, func(t *testing.T) {
			r := newRig(t, oneCard)
			input := strings.Repeat("\x00\xff\r\nno newline at the end", 20000)
			cmd := r.around("t", flags, "sh", "-c", `cat; printf '[%s]' "$@" >&2; exit 42`, "sh", "a b", "", "--memory", "*", "$x\n")
			cmd.Stdin = strings.NewReader(input)
			result := r.Run(cmd).Want(42)
			r.equal("output is the input", result.Stdout == input, true)
			r.equal("errors", result.Stderr, "[a b][][--memory][*][$x\n]")
		})
	}
}

func TestOneFileForBothStreamsKeepsTheirOrder(t *testing.T) {
	r := newRig(t, oneCard)
	script := `"$WRAPPER" --memory 1GiB -- sh -c 'for i in $(seq 300); do echo out; echo err >&2; done' 2>&1`
	result := r.Run(with(r.Command("sh", "-c", script), "WRAPPER="+r.wrapper)).Want(0)
	r.equal("output", result.Stdout, strings.Repeat("out\nerr\n", 300))
}

func TestInheritedDescriptorsStayOpen(t *testing.T) {
	r := newRig(t, oneCard)
	const script = `exec 3<<<three 40<<<forty 90<<<ninety; "$0" --memory 1GiB -- cat /dev/fd/3 /dev/fd/40 /dev/fd/90`
	r.equal("output", r.Run(r.Command("bash", "-c", script, r.wrapper)).Want(0).Stdout, "three\nforty\nninety\n")
}

func TestAClosedOutputReachesTheTest(t *testing.T) {
	r := newRig(t, oneCard)
	result := r.Run(r.Command("bash", "-c", `"$0" --memory 1GiB -- yes | head -n 1; exit "${PIPESTATUS[0]}"`, r.wrapper))
	result.Want(128 + int(syscall.SIGPIPE))
	r.equal("entries left", len(r.entries()), 0)
}

func TestTheWrapperDiesByTheTestsSignal(t *testing.T) {
	r := newRig(t, oneCard)
	for _, sig := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGUSR1} {
		result := r.Run(r.shell("t", "", fmt.Sprintf("ulimit -c 0; kill -%d $$", sig)))
		r.equal("signal", result.Signal, sig)
		r.equal("errors", result.Stderr, "")
	}
}

func TestCommandsThatCannotRun(t *testing.T) {
	r := newRig(t, oneCard)
	plain := r.write(r.path("plain"), "exit 7")
	for _, env := range []string{"GPUCI_DISABLE=0", "GPUCI_DISABLE=1"} {
		r.says(r.Run(with(r.around("t", "", "no-such-program"), env)).Want(127).Stderr, "no-such-program")
		r.Run(with(r.around("t", "", plain), env)).Want(126)
		r.Run(with(r.around("t", "", "plain"), env, "PATH="+r.Dir)).Want(126)
	}
	script := r.write(t.TempDir()+"/no-first-line", "exit 7")
	r.must(os.Chmod(script, 0o755))
	r.Run(r.around("t", "", script)).Want(7)
	r.equal("entries left", len(r.entries()), 0)
}

func TestSignalsReachTheWholeGroup(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1} {
		t.Run(sig.String(), func(t *testing.T) {
			r := newRig(t, oneCard)
			// The parent outlives the signal and ends only after its child has.
			p := r.Start(r.shell("t", "--memory 1GiB", fmt.Sprintf(`trap : %d; "$WORKLOAD" context print=ready forever; echo "child: $?"`, sig)))
			p.Expect("ready")
			p.Signal(sig)
			r.says(p.Wait().Want(0).Stdout, fmt.Sprint("child: ", 128+int(sig)))
			r.equal("contexts left", len(r.Record().Live()), 0)
		})
	}
}

func TestASignalEndsAWait(t *testing.T) {
	r := newRig(t, oneCard)
	first := r.hold("first", "", "context")
	second := r.queue("second", r.wrap("second", "", "context"))
	second.Signal(syscall.SIGTERM)
	r.equal("signal", second.Wait().Signal, syscall.SIGTERM)
	finish(first)
	r.equal("tests that ran", r.order(), []string{"first"})
}

func TestLeftoverChildrenAreReportedAndEnded(t *testing.T) {
	r := newRig(t, oneCard)
	steps := "[ ignore=15 alloc=4GiB meet=3:$ forever ] [ detach alloc=4GiB meet=3:$ forever ] meet=3:$"
	result := r.Run(r.wrap("leaky", "--memory 9GiB", strings.ReplaceAll(steps, "$", r.path("met")))).Want(0)
	r.says(result.Stderr, "left processes behind", "(pid ")
	r.equal("leaked", r.onlyRecord("leaky").Leaked, 2)
	r.equal("contexts left", len(r.Record().Live()), 0)
}

func TestATestSeesItsOwnDaemonDisappear(t *testing.T) {
	r := newRig(t, oneCard)
	result := r.Run(r.shell("t", "", `pid=$(setsid sleep 1000 >/dev/null & echo $!); kill "$pid"; while kill -0 "$pid" 2>/dev/null; do :; done`))
	r.equal("errors", result.Want(0).Stderr, "")
}

func TestTheEnvironment(t *testing.T) {
	r := newRig(t, oneCard)
	result := r.Run(with(r.around("t", "--memory 1.5GiB", "env"), "TF_FORCE_GPU_ALLOW_GROWTH=false", "CUDA_VISIBLE_DEVICES=0")).Want(0)
	r.says(result.Stdout, "GPUCI_BUDGET_MIB=1536\n", "GPUCI_TEST_GROUP=shared\n", "XLA_PYTHON_CLIENT_PREALLOCATE=false\n",
		"FLAGS_allocator_strategy=auto_growth\n", "TF_FORCE_GPU_ALLOW_GROWTH=false\n", "CUDA_VISIBLE_DEVICES="+r.UUIDs()[0]+"\n")
	for _, name := range []string{"TF_FORCE_GPU_ALLOW_GROWTH", "CUDA_VISIBLE_DEVICES"} {
		r.equal("settings of "+name, strings.Count(result.Stdout, name+"="), 1)
	}
}

func TestOneVariableTurnsItOff(t *testing.T) {
	r := newRig(t, oneCard)
	first := r.hold("first", "", "context")
	result := r.Run(with(r.wrap("second", "--memory 99GiB", "context env=GPUCI_LEASE"), "GPUCI_DISABLE=1", testenv.Label("second"))).Want(0)
	finish(first)
	r.together("first", "second")
	r.equal("lease", strings.TrimSpace(strings.TrimPrefix(result.Stdout, "GPUCI_LEASE=")), "")
}

func TestATestCanReadTheTerminal(t *testing.T) {
	r := newRig(t, oneCard)
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		testenv.Skip(t, testenv.NoTerminal, err)
	}
	defer master.Close()
	r.must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	r.must(err)
	tty, err := os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	r.must(err)
	defer tty.Close()

	// The shell can read the second line only if it has been given the terminal back.
	cmd := exec.Command("sh", "-c", `"$0" -- sh -c 'read a; echo "test: $a"'; read b; echo "shell: $b"`, r.wrapper)
	cmd.Env, cmd.Stdin, cmd.SysProcAttr = r.Env(), tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p := r.Start(cmd)
	_, err = io.WriteString(master, "one\ntwo\n")
	r.must(err)
	r.equal("output", p.Wait().Want(0).Stdout, "test: one\nshell: two\n")
}
