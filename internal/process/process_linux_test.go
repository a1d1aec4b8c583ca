package process

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// shell starts a script, and returns the lines that it prints.
func shell(t *testing.T, script string) (*Process, *bufio.Scanner) {
	t.Helper()
	reader, writer := pipe(t)
	p, err := Start(Command{Args: []string{"sh", "-c", script}, Stdout: writer})
	if err != nil {
		t.Fatal(err)
	}
	_ = writer.Close()
	t.Cleanup(func() { p.Stop(0); p.Close() })
	return p, bufio.NewScanner(reader)
}

func pipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_ = reader.SetReadDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

func nextPID(t *testing.T, lines *bufio.Scanner) int {
	t.Helper()
	lines.Scan()
	pid, err := strconv.Atoi(lines.Text())
	if err != nil {
		t.Fatal(err, lines.Err())
	}
	return pid
}

// daemon leaves the process group, prints its ID and stays.
const daemon = `setsid sh -c 'echo $$; exec sleep 600'`

func TestStatus(t *testing.T) {
	for script, want := range map[string]string{"exit 0": "exit status 0", "exit 7": "exit status 7", "kill -USR1 $$": "signal SIGUSR1"} {
		if p, _ := shell(t, script); p.Wait().String() != want {
			t.Errorf("%s: %v", script, p.Wait())
		}
	}
}

func TestProgramsAreFoundAsAShellFindsThem(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]fs.FileMode{"bare": 0o755, "data": 0o644} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("echo $A"), mode); err != nil {
			t.Fatal(err)
		}
	}
	var output strings.Builder
	command := Command{Args: []string{"bare"}, Dir: dir, Env: []string{"A=first", "PATH=/nowhere:.", "A=last"}, Stdout: &output}
	p, err := Start(command)
	if err != nil {
		t.Fatal(err)
	}
	p.Wait()
	if p.Close(); output.String() != "last\n" {
		t.Errorf("a script with no #! line printed %q", output.String())
	}
	for name, want := range map[string]error{"missing": fs.ErrNotExist, "data": fs.ErrPermission} {
		command.Args = []string{name}
		if _, err := Start(command); !errors.Is(err, want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnOrphanOutsideTheGroupStaysItsCommands(t *testing.T) {
	p, lines := shell(t, daemon+" &")
	other, _ := shell(t, "exec sleep 600")
	pid := nextPID(t, lines)
	p.Wait()
	// While a process executes another program, its environment reads as empty.
	for i, _ := lookUp(pid); i.name != "sleep" || len(environment(pid)) == 0; i, _ = lookUp(pid) {
		time.Sleep(time.Millisecond)
	}
	if p.Owner(pid) != pid || other.Owner(pid) != 0 || p.Owner(other.PID()) != 0 || p.Owner(os.Getpid()) != 0 {
		t.Errorf("its owners are %d and %d", p.Owner(pid), other.Owner(pid))
	}
	if left := p.Leftovers(0); !slices.Equal(left, []string{"sleep (pid " + strconv.Itoa(pid) + ")"}) {
		t.Errorf("left %q", left)
	}
	if !p.Stop(time.Minute) || len(descendants([]int{pid})) > 0 || syscall.Kill(other.PID(), 0) != nil {
		t.Error("Stop must end the orphan, and nothing else")
	}
}

// A process that is exiting loses its environment before it closes the driver's files.
func TestAnOrphanStaysItsCommandsWhenItsEnvironmentHasGone(t *testing.T) {
	p, lines := shell(t, `setsid sh -c 'trap "exec env -i sleep 600" USR1; echo $$; while :; do sleep 0.01; done' &`)
	pid := nextPID(t, lines)
	p.Wait()
	p.Leftovers(0)
	_ = syscall.Kill(pid, syscall.SIGUSR1)
	for i, _ := lookUp(pid); i.name != "sleep"; i, _ = lookUp(pid) {
		time.Sleep(time.Millisecond)
	}
	if !p.Stop(time.Minute) || len(descendants([]int{pid})) > 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		t.Error("Stop returned while the orphan lived")
	}
}

func TestStopKillsWhatIgnoresSIGTERM(t *testing.T) {
	p, lines := shell(t, `trap '' TERM; echo $$; sleep 600`)
	nextPID(t, lines)
	if !p.Stop(time.Millisecond) || p.Wait().Signal != syscall.SIGKILL {
		t.Errorf("it ended with %v", p.Wait())
	}
}

func TestCloseDoesNotWaitForASurvivorsPipe(t *testing.T) {
	var output strings.Builder
	p, err := Start(Command{Args: []string{"sh", "-c", "sleep 600 & echo out; echo err >&2"}, Stdout: &output, Stderr: &output})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stop(0)
	p.Wait()
	if p.Close(); output.String() != "out\nerr\n" {
		t.Errorf("got %q", output.String())
	}
}

func TestAnAttachedTreeHoldsTheDescendants(t *testing.T) {
	p, lines := shell(t, `A=other sh -c 'echo $$; kill -STOP $$'; true`)
	child, tree := nextPID(t, lines), Attach(p.PID(), nil)
	if tree.Owner(child) != child || tree.Owner(os.Getpid()) != 0 || tree.Resident() <= 0 {
		t.Errorf("owner %d, %d bytes", tree.Owner(child), tree.Resident())
	}
	if !slices.Equal(tree.Settings("A"), []string{"other"}) || tree.UsesCUDA() {
		t.Error("the tree sets A to other, and uses no CUDA")
	}
	if Attach(p.PID(), func(pid int) bool { return pid == child }).Owner(child) != 0 {
		t.Error("a separate branch is not the tree's")
	}
	if tree.End(0); len(p.Leftovers(time.Minute)) > 0 {
		t.Errorf("End left %v", p.Leftovers(0))
	}
}

func TestAThreadBelongsToItsProcess(t *testing.T) {
	threads, _ := filepath.Glob("/proc/self/task/*")
	for _, thread := range threads[:2] {
		if id, _ := strconv.Atoi(filepath.Base(thread)); Attach(os.Getpid(), nil).Owner(id) != os.Getpid() {
			t.Errorf("thread %d has no owner", id)
		}
	}
}

func TestKillingTheParentKillsEveryGroup(t *testing.T) {
	const role = "PROCESS_TEST_PARENT"
	if os.Getenv(role) != "" {
		reader, writer := pipe(t)
		script := "sleep 600 & " + daemon + " 3>&1 >&2 & wait"
		p, _ := Start(Command{Args: []string{"sh", "-c", script}, Stdout: os.Stdout, Stderr: writer})
		nextPID(t, bufio.NewScanner(reader))
		p.Resident() // Finds the daemon's group, as the sampler would.
		_, _ = os.Stdout.WriteString("started")
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	reader, writer := pipe(t)
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.Stdout = append(os.Environ(), role+"=1"), writer
	_, _ = parent.Run(), writer.Close()
	// The pipe ends when the last process that inherited it has.
	if output, err := io.ReadAll(reader); err != nil || string(output) != "started" {
		t.Errorf("printed %q, then %v", output, err)
	}
}

func TestAnEndedCommandHoldsNoDescriptors(t *testing.T) {
	p, _ := shell(t, "true")
	if p.Leftovers(time.Minute); p.group.switches.has(p.PID()) {
		t.Error("its kill switch is still armed")
	}
}

func TestRewinder(t *testing.T) {
	reader, writer := pipe(t)
	_, _ = writer.WriteString("input")
	rewind := Rewinder(reader)
	if !rewind() {
		t.Error("an unread pipe can be read by a second run")
	}
	if _, _ = reader.Read(make([]byte, 1)); rewind() {
		t.Error("a pipe that was read cannot")
	}
	file, err := os.Open(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	rewind = Rewinder(file)
	_, _ = file.Read(make([]byte, 10))
	ok := rewind()
	if at, _ := file.Seek(0, io.SeekCurrent); !ok || at != 0 {
		t.Errorf("a file is at %d", at)
	}
}
