//go:build !linux

package checkin

import (
	"errors"
	"net"
)

var errNeedsLinux = errors.New("the gate needs Linux")

func socketAddress(string) (*net.UnixAddr, func(), error) { return nil, nil, errNeedsLinux }

// PeerPID is available only on Linux.
func (*Conn) PeerPID() (int, error) { return 0, errNeedsLinux }
