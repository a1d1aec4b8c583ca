package process

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// terminal lends the controlling terminal to a command's group, which starts in the background.
// It does so only once the command has stopped for lack of it, as at a debugger's prompt: until
// then Ctrl-C reaches whoever started this process, and several commands can run side by side.
type terminal struct {
	lent *os.File
}

// stopped answers a stop of the command's group.
func (t *terminal) stopped(group int, sig syscall.Signal) {
	switch sig {
	case unix.SIGTTIN, unix.SIGTTOU:
		if t.lend(group) {
			_ = unix.Kill(-group, unix.SIGCONT)
			return
		}
		suspend() // This process is in the background too.
	case unix.SIGTSTP:
		t.takeBack()
		suspend()
	default:
	}
}

func (t *terminal) lend(group int) bool {
	t.takeBack()
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return false
	}
	foreground, err := unix.IoctlGetUint32(int(tty.Fd()), unix.TIOCGPGRP)
	if err != nil || int(foreground) != unix.Getpgrp() || setForeground(tty, group) != nil {
		_ = tty.Close()
		return false
	}
	t.lent = tty
	return true
}

func (t *terminal) takeBack() {
	if t.lent != nil {
		_ = setForeground(t.lent, unix.Getpgrp())
		_ = t.lent.Close()
		t.lent = nil
	}
}

// setForeground blocks SIGTTOU meanwhile, which would stop a caller in the background.
func setForeground(tty *os.File, group int) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var block, old unix.Sigset_t
	block.Val[0] = 1 << (unix.SIGTTOU - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &block, &old); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil) }()
	return unix.IoctlSetPointerInt(int(tty.Fd()), unix.TIOCSPGRP, group)
}

func suspend() {
	_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
}
