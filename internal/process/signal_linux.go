package process

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SignalName returns a name such as SIGTERM.
func SignalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return strconv.Itoa(int(sig))
}

// Relay returns the signals that a stand-in passes on to its command. Those that this process was
// told to ignore, as by nohup, stay ignored for both.
func Relay() <-chan os.Signal {
	// A closed output must fail a write, not end the stand-in before its command.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{
		unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGABRT, unix.SIGALRM,
		unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH,
	} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// AsksToEnd reports whether a signal is a request to stop running for good.
func AsksToEnd(sig os.Signal) bool {
	return sig == unix.SIGTERM || sig == unix.SIGINT || sig == unix.SIGHUP || sig == unix.SIGQUIT
}

// ActByDefault does for a relayed signal what the kernel would, had there been no handler, except
// that it returns true instead of ending the process.
func ActByDefault(sig os.Signal) (fatal bool) {
	if sig == unix.SIGTSTP {
		suspend()
	}
	return sig != unix.SIGTSTP && sig != unix.SIGCONT && sig != unix.SIGWINCH
}

// Raise ends this process by a signal, with no core dump and no Go stack trace. It returns if the
// signal cannot end it, as in the first process of a PID namespace.
func Raise(sig syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	// os/signal can only restore Go's own handler. An all-zero action is the kernel's default.
	var action [4]uint64
	const maskBytes = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
}

// InterruptOnCancel makes the end of a command's context ask it to stop, with SIGINT. Call it before Start.
func InterruptOnCancel(command *exec.Cmd) {
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
}
