package launch

import "golang.org/x/sys/unix"

// freePorts asks the kernel for unused loopback ports. It holds them all at
// once, so that they differ.
func freePorts(count int) ([]int, error) {
	var ports []int
	for range count {
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		defer func() { _ = unix.Close(socket) }()
		if err := unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
			return nil, err
		}
		address, err := unix.Getsockname(socket)
		bound, ok := address.(*unix.SockaddrInet4)
		if !ok {
			return nil, err
		}
		ports = append(ports, bound.Port)
	}
	return ports, nil
}
