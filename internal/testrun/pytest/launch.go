package pytest

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/python"
)

// addressVariable tells the plugin the engine's loopback port, and a secret for its first message.
const addressVariable = "GPUCI_PYTEST_ENGINE"

// helloPatience is how long a connection may stay silent before it is dropped for a stranger's.
const helloPatience = time.Minute

// mostHelloBytes bounds the first message, which holds pytest's environment and paths.
const mostHelloBytes = 16 << 20

// pytest's exit statuses.
const (
	testsFailed = iota + 1
	interrupted // Also after an error during collection.
	internalError
	usageError
	noTests
)

// Launch runs pytest on the session's source, with the plugin that this program holds, and serves it.
// Its error asks for the exit status of `gpuci test`.
func Launch(ctx context.Context, session *runner.Session) (*report.Run, error) {
	folder, err := os.MkdirTemp("", "gpuci-plugin-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	if err := install(folder); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	secret := rand.Text()
	address := fmt.Sprintf("%d:%s", listener.Addr().(*net.TCPAddr).Port, secret)
	cmd, err := start(session, folder, address)
	if err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		_ = listener.Close()
		close(ended)
	}()
	// Until the plugin has connected, nothing else can stop pytest.
	spare := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	connection, l, hello := accept(listener, secret)
	if connection == nil {
		<-ended
		return nil, exitOf(ctx, cmd.ProcessState.ExitCode(), nil, session.Disabled)
	}
	spare()
	run, err := serve(ctx, session, l, hello)
	// The plugin waits for its reader, which on Windows only the end of the stream wakes.
	_ = connection.(*net.TCPConn).CloseWrite()
	<-ended
	_ = connection.Close()
	if err != nil {
		return run, exit.Silently(exit.StatusOf(err))
	}
	return run, exitOf(ctx, cmd.ProcessState.ExitCode(), run, true)
}

// install writes the plugin to a folder as pip would. The entry point keeps pytest from loading an
// installed copy as well.
func install(folder string) error {
	if err := os.CopyFS(folder, python.Plugin); err != nil {
		return err
	}
	info := filepath.Join(folder, "gpuci-"+exit.Version+".dist-info")
	return errors.Join(
		os.Mkdir(info, 0o700),
		os.WriteFile(filepath.Join(info, "METADATA"), []byte("Metadata-Version: 2.1\nName: gpuci\nVersion: "+exit.Version+"\n"), 0o600),
		os.WriteFile(filepath.Join(info, "entry_points.txt"), []byte("[pytest11]\ngpuci = gpuci.plugin\n"), 0o600),
	)
}

func start(session *runner.Session, pluginFolder, address string) (*exec.Cmd, error) {
	source := &session.Source
	argv := slices.Concat(source.PytestWords(), []string{"-p", "gpuci", "--gpuci"}, source.PytestPaths(), source.Arguments)
	cmd := exec.Command(argv[0], argv[1:]...)
	path := append([]string{pluginFolder}, filepath.SplitList(os.Getenv("PYTHONPATH"))...)
	cmd.Env = append(os.Environ(), addressVariable+"="+address, "PYTHONPATH="+strings.Join(path, string(os.PathListSeparator)))
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stdin, session.Stdout, session.Stderr, time.Second
	if session.JSON {
		cmd.Stdout = session.Stderr
	}
	if err := cmd.Start(); err != nil {
		return nil, exit.Usagef("%w\nRun `pip install pytest pytest-xdist`, or name another way to start pytest with --pytest-command", err)
	}
	return cmd, nil
}

// accept returns the plugin's connection, or nil if the listener closes first. Any user of the machine
// can connect, so no connection waits for another, and none is read without limit until it has shown the secret.
func accept(listener net.Listener, secret string) (net.Conn, *link, *event) {
	type authenticated struct {
		connection net.Conn
		link       *link
		hello      *event
	}
	plugin := make(chan authenticated, 1)
	var once sync.Once
	for {
		connection, err := listener.Accept()
		if err != nil {
			once.Do(func() { close(plugin) })
			g := <-plugin
			return g.connection, g.link, g.hello
		}
		go func() {
			kept := false
			if l, hello := authenticate(connection, secret); hello != nil {
				once.Do(func() {
					kept = true
					plugin <- authenticated{connection, l, hello}
					_ = listener.Close()
				})
			}
			if !kept {
				_ = connection.Close()
			}
		}()
	}
}

// authenticate returns a connection's first message, or nil unless that has the secret.
func authenticate(connection net.Conn, secret string) (*link, *event) {
	_ = connection.SetReadDeadline(time.Now().Add(helloPatience))
	limited := &io.LimitedReader{R: connection, N: mostHelloBytes}
	l := newLink(limited, connection)
	hello, err := l.receive()
	if err != nil || subtle.ConstantTimeCompare([]byte(hello.Secret), []byte(secret)) != 1 {
		return nil, nil
	}
	_ = connection.SetReadDeadline(time.Time{})
	limited.N = math.MaxInt64
	return l, hello
}

// exitOf maps pytest's exit status, which also knows of errors in collection and of a coverage that
// is too low. pytest has given the reason, if the plugin was loaded.
func exitOf(ctx context.Context, status int, run *report.Run, loaded bool) error {
	switch {
	case ctx.Err() != nil:
		return exit.Silently(exit.NoAnswer)
	case status == usageError:
		return exit.Silently(exit.Usage)
	case !loaded && status != exit.OK:
		return exit.Usagef("pytest ended before it loaded gpuci's plugin, which needs Python 3.9 and `pip install 'pytest>=7' 'pytest-xdist>=3.5'`")
	case status == noTests:
		return exit.Usagef("no tests were selected")
	case status == exit.OK:
		return runner.ExitError(run, nil)
	case status == testsFailed || status == interrupted && (run == nil || len(run.Failures()) > 0) || status > noTests:
		return exit.Silently(exit.No)
	}
	return exit.Silently(exit.NoAnswer)
}
