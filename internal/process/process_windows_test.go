package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// roles are the programs that the tests start: this one, with the role as its first argument.
var roles = map[string]func(args []string){
	"exit": func(args []string) {
		code, _ := strconv.ParseUint(args[0], 0, 32)
		os.Exit(int(code))
	},
	"echo": func(args []string) { fmt.Printf("%q %s", args, os.Getenv("A")) },
	"stay": func([]string) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		fmt.Println(os.Getpid())
		time.Sleep(time.Hour)
	},
	"polite": func([]string) {
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, os.Interrupt)
		fmt.Println(os.Getpid())
		<-asked
		os.Exit(42)
	},
	"leave": func([]string) { _ = detached().Start() },
	"keep":  func([]string) { _ = detached().Run() },
	"runner": func([]string) {
		_, _ = Start(Command{Args: role("leave"), Stdout: os.Stdout})
		time.Sleep(time.Hour)
	},
	"replace": func(args []string) { _ = Replace(role(args...)) },
	// It stays where Start is for a moment: with a suspended child that has no job of its own yet.
	"starting": func([]string) {
		_, _ = Start(Command{Args: role("exit", "0")})
		pid, _, _ := create(Command{Args: role("stay")}, [3]*os.File{os.Stdin, os.Stdout, os.Stderr}, windows.CREATE_SUSPENDED)
		fmt.Println(pid)
		time.Sleep(time.Hour)
	},
	"canceler": func([]string) {
		ctx, cancel := context.WithCancel(context.Background())
		cmd := exec.CommandContext(ctx, role()[0], "polite")
		InterruptOnCancel(cmd)
		reader, _ := cmd.StdoutPipe()
		_ = cmd.Start()
		bufio.NewScanner(reader).Scan()
		cancel()
		_ = cmd.Wait()
		os.Exit(cmd.ProcessState.ExitCode())
	},
	// It has a console of its own, as a CI service may not.
	"breaker": func([]string) {
		reader, writer, _ := os.Pipe()
		p, _ := Start(Command{Args: role("polite"), Stdout: writer})
		bufio.NewScanner(reader).Scan()
		p.Stop(time.Minute)
		os.Exit(p.Wait().Code)
	},
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	m.Run()
}

func role(args ...string) []string {
	self, _ := os.Executable()
	return append([]string{self}, args...)
}

func command(flags uint32, args ...string) *exec.Cmd {
	cmd := exec.Command(role()[0], args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: flags}
	return cmd
}

func detached() *exec.Cmd {
	cmd := command(windows.DETACHED_PROCESS|windows.CREATE_NEW_PROCESS_GROUP, "stay")
	cmd.Stdout = os.Stdout
	return cmd
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := outputPipe()
	check(t, err)
	check(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

func readPID(t *testing.T, reader io.Reader) (pid int) {
	t.Helper()
	_, err := fmt.Fscanln(reader, &pid)
	check(t, err)
	return pid
}

// start returns when a process of the role has printed its ID.
func start(t *testing.T, name string) (*Process, int) {
	t.Helper()
	reader, writer := pipe(t)
	p, err := Start(Command{Args: role(name), Stdout: writer})
	check(t, err)
	t.Cleanup(func() { p.Stop(0); p.Close() })
	return p, readPID(t, reader)
}

func output(t *testing.T, command Command) (string, Status) {
	t.Helper()
	var text strings.Builder
	command.Stdout, command.Stderr = &text, &text
	p, err := Start(command)
	check(t, err)
	t.Cleanup(func() { p.Stop(0) })
	status := p.Wait()
	p.Close()
	return strings.TrimSpace(text.String()), status
}

func TestAllOfAnExitCodeIsKept(t *testing.T) {
	for code, want := range map[uint32]string{
		0: "exit status 0", 256: "exit status 256", 0xFFFFFFFF: "exit status 4294967295",
		0xC0000005: "signal STATUS_ACCESS_VIOLATION", 0xC0000420: "signal 0xC0000420",
	} {
		if _, status := output(t, Command{Args: role("exit", fmt.Sprint(code))}); status.String() != want || status.Code != int(code) {
			t.Errorf("%#x: %v, code %#x", code, status, status.Code)
		}
	}
}

func TestProgramsAreFoundAndGivenTheirArguments(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b & 測試")
	program, err := os.ReadFile(role()[0])
	check(t, errors.Join(err, os.Mkdir(dir, 0o777), os.WriteFile(filepath.Join(dir, "пример.exe"), program, 0o777)))
	args := []string{"", `a "b" c`, `C:\d e\`, "é&%A%"}
	want := fmt.Sprintf("%q last", args)
	for _, c := range []Command{
		{Args: []string{"пример"}, Env: []string{"Path=" + dir}},
		{Args: []string{"./пример.exe"}, Dir: dir},
		{Args: []string{filepath.Join(dir, "пример")}},
	} {
		c.Args, c.Env = slices.Concat(c.Args, []string{"echo"}, args), append(c.Env, "A=first", "a=last")
		if got, _ := output(t, c); got != want {
			t.Errorf("%s printed %s", c.Args[0], got)
		}
	}
	if _, err := Start(Command{Args: []string{"пример"}}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a program that is not on PATH: %v", err)
	}
}

func TestTheShellGetsItsLineUnchanged(t *testing.T) {
	got, status := output(t, Command{Args: Shell(`"` + role()[0] + `" echo "a b" c\d %A%&& exit /b 300`), Env: []string{"A=x"}})
	if got != `["a b" "c\\d" "x"] x` || status.Code != 300 {
		t.Errorf("printed %s, then %v", got, status)
	}
}

func TestABatchFilesArgumentsStayText(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "show.cmd"), []byte("@echo %1 %2\r\n"), 0o666))
	if got, _ := output(t, Command{Args: []string{"./show", "a&b", "c"}, Dir: dir}); got != `"a&b" c` {
		t.Errorf("printed %s", got)
	}
}

func TestADetachedOrphanStaysItsCommands(t *testing.T) {
	p, pid := start(t, "leave")
	other, _ := start(t, "stay")
	p.Wait()
	if p.Owner(pid) != pid || other.Owner(pid) != 0 || p.Owner(os.Getpid()) != 0 {
		t.Errorf("its owners are %d and %d", p.Owner(pid), other.Owner(pid))
	}
	if left := p.Leftovers(0); !slices.Contains(left, fmt.Sprintf("%s (pid %d)", filepath.Base(role()[0]), pid)) {
		t.Errorf("left %q", left)
	}
	if !p.Stop(time.Minute) || other.empty() {
		t.Error("Stop must end the orphan, and nothing else")
	}
}

func TestAKilledCommandHasFailed(t *testing.T) {
	p, _ := start(t, "stay")
	if !p.Stop(time.Millisecond) || p.Wait().Code != 137 || p.Wait().Signal != syscall.SIGKILL {
		t.Errorf("it ended with %v", p.Wait())
	}
}

func TestStopFirstAsksWithCtrlBreak(t *testing.T) {
	testenv.NeedRealWindows(t, "Ctrl-Break")
	for _, name := range []string{"breaker", "canceler"} {
		breaker := command(windows.CREATE_NO_WINDOW, name)
		if err := breaker.Run(); breaker.ProcessState.ExitCode() != 42 {
			t.Errorf("%s: the command did not end by itself: %v", name, err)
		}
	}
}

func TestTimeAndMemoryAreCounted(t *testing.T) {
	testenv.NeedRealWindows(t, "accounting for jobs")
	if _, status := output(t, Command{Args: Shell("for /l %i in (1,1,100000) do @rem")}); status.CPU <= 0 || status.MaxResident <= 0 {
		t.Errorf("%v of CPU time, %d bytes", status.CPU, status.MaxResident)
	}
}

func TestCloseDoesNotWaitForASurvivorsPipe(t *testing.T) {
	self := `"` + role()[0] + `"`
	if got, _ := output(t, Command{Args: Shell(self + " leave& " + self + " echo last")}); !strings.Contains(got, `["last"]`) {
		t.Errorf("got %q", got)
	}
}

func TestAnAttachedTreeHoldsTheDescendants(t *testing.T) {
	p, child := start(t, "keep")
	tree := Attach(p.PID(), nil)
	if tree.Owner(child) != child || tree.Owner(os.Getpid()) != 0 || tree.Resident() <= 0 || tree.UsesCUDA() {
		t.Errorf("owner %d, %d bytes", tree.Owner(child), tree.Resident())
	}
	if tree.End(0); len(p.Leftovers(time.Minute)) > 0 {
		t.Errorf("End left %v", p.Leftovers(0))
	}
}

func TestKillingTheParentKillsEveryDescendant(t *testing.T) {
	for _, args := range []string{"runner", "starting", "replace keep"} {
		t.Run(args, func(t *testing.T) {
			reader, writer := pipe(t)
			parent := command(0, strings.Fields(args)...)
			parent.Stdout = writer
			check(t, errors.Join(parent.Start(), writer.Close()))
			readPID(t, reader)
			_, _ = parent.Process.Kill(), parent.Wait()
			// The pipe ends when the last process that inherited it has.
			_, err := io.ReadAll(reader)
			check(t, err)
		})
	}
}

func TestReplaceKeepsTheExitCodeAndAServer(t *testing.T) {
	if exits := command(0, "replace", "exit", "300"); exits.Run() == nil || exits.ProcessState.ExitCode() != 300 {
		t.Errorf("it ended with %v", exits.ProcessState)
	}
	reader, writer := pipe(t)
	parent := command(0, "replace", "leave")
	parent.Stdout = writer
	check(t, errors.Join(parent.Run(), writer.Close()))
	server, err := os.FindProcess(readPID(t, reader))
	check(t, err)
	check(t, server.Kill())
}

func TestCancelingACommandKillsItWhereThereIsNoConsole(t *testing.T) {
	if canceler := command(windows.DETACHED_PROCESS, "canceler"); canceler.Run() == nil || canceler.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", canceler.ProcessState)
	}
}

func TestTwoPipesAreNotOneWriter(t *testing.T) {
	_, first := pipe(t)
	_, second := pipe(t)
	if SameWriter(first, second) || !SameWriter(first, first) {
		t.Error("a test's output and errors would be mixed up")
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
}
