package process

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/windows"
)

// Windows has no signals. Go presents Ctrl-C and Ctrl-Break as SIGINT, and the closing of the console
// as SIGTERM. A process that crashes exits with the code of its exception, which Status gives as its
// signal too: like a signal, it fails a test whatever the test printed.

// isException reports whether an exit code is one of the system's own errors, as CTest decides it.
func isException(code uint32) bool { return code>>28 == 0xC }

var signalNames = map[syscall.Signal]string{
	syscall.SIGINT:  "SIGINT",
	syscall.SIGKILL: "SIGKILL",
	syscall.SIGTERM: "SIGTERM",
	0xC0000005:      "STATUS_ACCESS_VIOLATION",
	0xC000001D:      "STATUS_ILLEGAL_INSTRUCTION",
	0xC0000094:      "STATUS_INTEGER_DIVIDE_BY_ZERO",
	0xC00000FD:      "STATUS_STACK_OVERFLOW",
	0xC0000135:      "STATUS_DLL_NOT_FOUND",
	0xC000013A:      "STATUS_CONTROL_C_EXIT",
	0xC0000374:      "STATUS_HEAP_CORRUPTION",
	0xC0000409:      "STATUS_STACK_BUFFER_OVERRUN",
}

// SignalName returns a name such as SIGINT or STATUS_ACCESS_VIOLATION.
func SignalName(sig syscall.Signal) string {
	if name, known := signalNames[sig]; known {
		return name
	}
	return fmt.Sprintf("0x%08X", uint32(sig))
}

// Relay returns the signals that a stand-in outlives for its command's sake.
func Relay() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	return signals
}

// AsksToEnd reports whether a signal is a request to stop running for good, as all are here.
func AsksToEnd(os.Signal) bool { return true }

// ActByDefault reports whether a relayed signal would have ended this process, as all would here.
func ActByDefault(os.Signal) (fatal bool) { return true }

// Raise returns at once: the exit code says all there is to say of how a process ended.
func Raise(syscall.Signal) {}

// InterruptOnCancel makes the end of a command's context ask it to stop, with Ctrl-Break, or kill it
// where there is no console. Call it before Start.
func InterruptOnCancel(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	command.Cancel = func() error {
		if windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(command.Process.Pid)) == nil {
			return nil
		}
		return command.Process.Kill()
	}
}
