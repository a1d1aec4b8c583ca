package pytest

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func TestAcceptServesOnlyThePluginAndWaitsForNoStranger(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	connect := func(text string) net.Conn {
		connection, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = connection.Close() })
		_, _ = io.WriteString(connection, text)
		return connection
	}
	silent := connect("")
	connect(`{"op": "hello", "secret": "guess", "pid": 1}`)
	connect(`{"op": "hello", "secret": "right", "pid": 2} {"op": "begin"}`)

	connection, l, hello := accept(listener, "right")
	if connection == nil || hello.PID != 2 {
		t.Fatalf("accepted %+v, want the greeting with the secret", hello)
	}
	defer func() { _ = connection.Close() }()
	if next, err := l.receive(); err != nil || next.Op != "begin" {
		t.Errorf("the next message is %+v, %v; want begin", next, err)
	}
	if _ = silent.SetReadDeadline(time.Now().Add(10 * time.Millisecond)); !isOpen(silent) {
		t.Error("the plugin was accepted only after the silent connection had been dropped")
	}
}

func isOpen(connection net.Conn) bool {
	_, err := connection.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}
