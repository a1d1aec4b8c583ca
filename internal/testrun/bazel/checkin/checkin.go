// Package checkin is how the wrapper, inside Bazel's sandbox, talks to the gate of `gpuci test --bazel`.
//
// The gate listens in a folder of Bazel's output base. The wrapper finds that folder above its
// runfiles, so no flag or variable has to name it, and no test's cache key depends on it. They exchange
// four JSON messages: Hello, Grant, Ending, and the final record. The wrapper links this package.
package checkin

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/record"
)

// The folder in the output base, and the files in it.
const (
	FolderName = "gpuci-gate"
	// RulesName holds the rules for tests that go through the ledger by themselves.
	RulesName  = "rules.json"
	socketName = "socket"
)

// patience bounds each exchange, so that a gate that has been suspended does not hang a test.
const patience = 20 * time.Second

// Hello says that a test is about to start.
type Hello struct {
	Test string
	Env  []string
}

// Grant tells the wrapper how to run the test. The zero value leaves that to the wrapper and the ledger.
type Grant struct {
	// Settings, if not empty, are the variables of a lease that the gate holds and measures.
	Settings []string
	CPU      bool // The test needs no card.
}

// Ending says that the test's process has ended.
type Ending struct {
	Record   *record.Record // Nil if it never started.
	WroteXML bool           // Otherwise Bazel follows it with a step that writes the report.
}

// Conn is one wrapper's connection, seen from either end.
type Conn struct {
	conn    *net.UnixConn
	decoder *json.Decoder
}

// NewConn wraps a connection that the gate has accepted.
func NewConn(conn *net.UnixConn) *Conn { return &Conn{conn, json.NewDecoder(conn)} }

// Send writes one message.
func (c *Conn) Send(message any) error { return json.NewEncoder(c.conn).Encode(message) }

// Receive waits for one message.
func (c *Conn) Receive(message any) error { return c.decoder.Decode(message) }

// Ask sends a message and reads its answer.
func (c *Conn) Ask(message, answer any) error {
	_ = c.conn.SetDeadline(time.Now().Add(patience))
	if err := c.Send(message); err != nil {
		return err
	}
	return c.Receive(answer)
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.conn.Close() }

// Find returns the gate's folder in the nearest output base above a path, or "" if no gate runs there.
// The folder of a gate that was killed is still found.
func Find(path string) string {
	for ; filepath.IsAbs(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(filepath.Join(path, FolderName, socketName)); err == nil {
			return filepath.Join(path, FolderName)
		}
	}
	return ""
}

// Dial connects to the gate in a folder.
func Dial(folder string) (*Conn, error) {
	address, done, err := socketAddress(folder)
	if err != nil {
		return nil, err
	}
	defer done()
	conn, err := net.DialUnix("unix", nil, address)
	if err != nil {
		return nil, err
	}
	return NewConn(conn), nil
}

// Listen opens the gate's socket in a folder, in place of any that an earlier gate left. Call Remove
// after closing it.
func Listen(folder string) (*net.UnixListener, error) {
	Remove(folder)
	address, done, err := socketAddress(folder)
	if err != nil {
		return nil, err
	}
	defer done()
	listener, err := net.ListenUnix("unix", address)
	if err == nil {
		listener.SetUnlinkOnClose(false) // The address is valid only until done.
	}
	return listener, err
}

// Remove deletes the socket in a folder, so that wrappers no longer look there.
func Remove(folder string) { _ = os.Remove(filepath.Join(folder, socketName)) }
