package checkin

import (
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// socketAddress names the socket through an open descriptor of its folder, because an address holds
// only 107 bytes and an output base can be longer.
func socketAddress(folder string) (address *net.UnixAddr, done func(), err error) {
	open, err := os.Open(folder)
	if err != nil {
		return nil, nil, err
	}
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", open.Fd(), socketName)}, func() { _ = open.Close() }, nil
}

// PeerPID returns the ID of the process at the other end, as this process sees it. Inside the sandbox
// it has another.
func (c *Conn) PeerPID() (int, error) {
	raw, err := c.conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	if controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }); controlErr != nil {
		return 0, controlErr
	}
	if err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}
