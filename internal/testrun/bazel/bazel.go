// Package bazel lists and runs the tests of a Bazel workspace through Bazel's own client, and
// reads what became of them from its build event file. It knows Bazel 7 and later.
package bazel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Bazel's exit statuses for a failed build, and for a build whose tests failed.
const (
	buildFailed = 1
	testsFailed = 3
)

// shutdownGrace is how long an interrupted Bazel has to stop its tests.
const shutdownGrace = 30 * time.Second

// Client runs Bazel in the current folder.
type Client struct {
	Command []string  // the program and its startup options
	Log     io.Writer // gets Bazel's own output as it comes; may be nil
}

// Find returns the Bazel on PATH, or else the workspace's tools/bazel.
func Find() (string, error) {
	for _, name := range []string{"bazel", "bazelisk"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	for folder, _ := os.Getwd(); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if path, err := exec.LookPath(filepath.Join(folder, "tools", "bazel")); err == nil {
			return path, nil
		}
	}
	return "", errors.New("bazel is neither on PATH nor at tools/bazel")
}

// List returns the labels of the tests that `bazel test` would run. Unlike a query, it follows
// the flags' filters, and leaves out manual and incompatible tests.
func (c Client) List(ctx context.Context, flags, patterns []string) ([]string, error) {
	var labels []string
	skipped, sound, whole := map[string]bool{}, true, false
	err := c.invoke(ctx, slices.Concat(flags, []string{"--nobuild"}), patterns, func(e *event) error {
		switch {
		case e.Configured != nil && e.Configured.TestSize != "":
			labels = append(labels, e.label())
		case e.Aborted != nil && e.Aborted.Reason == "SKIPPED":
			skipped[e.label()] = true
		case e.Aborted != nil && e.Aborted.Reason != "NO_BUILD":
			sound = false
		}
		whole = whole || e.LastMessage
		return nil
	})
	// With --nobuild, Bazel reports a failed build even when all is well.
	if err != nil && (statusOf(err) != buildFailed || !sound || !whole || labels == nil) {
		return nil, err
	}
	slices.Sort(labels)
	return slices.DeleteFunc(slices.Compact(labels), func(label string) bool { return skipped[label] }), nil
}

// Run is one process of a test.
type Run struct {
	Number, Shard int    // from 1
	Status        string // PASSED, FAILED, TIMEOUT or another of Bazel's
	Start         time.Time
	Duration      time.Duration
	Log, XML      string   // paths, or "" if not on this machine
	Outputs       []string // the undeclared outputs: loose files, folders or outputs.zip
}

// Test runs tests afresh, and calls finished with each one's runs once they have all ended. A
// test's failure is no error.
func (c Client) Test(ctx context.Context, flags, labels []string, finished func(label string, runs []Run) error) error {
	runs := map[string][]Run{}
	flags = slices.Concat(flags, []string{"--nocache_test_results", "--flaky_test_attempts=1", "--test_keep_going"})
	err := c.invoke(ctx, flags, labels, func(e *event) error {
		label := e.label()
		switch {
		case e.TestResult != nil:
			runs[label] = append(runs[label], e.run())
		case e.TestSummary != nil && ctx.Err() == nil:
			defer delete(runs, label)
			return finished(label, runs[label])
		}
		return nil
	})
	if statusOf(err) == testsFailed {
		return nil
	}
	return err
}

// invoke runs `bazel test`, and hands on each event as Bazel writes it.
func (c Client) invoke(ctx context.Context, flags, patterns []string, handle func(*event) error) error {
	folder, err := os.MkdirTemp("", "gpuci-bazel-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	events := filepath.Join(folder, "events.json")
	targets, err := targetArguments(folder, patterns)
	if err != nil {
		return err
	}
	args := slices.Concat(c.Command[1:], []string{"test"}, flags, []string{
		"--build_tests_only", "--color=no", "--curses=no", "--build_event_json_file=" + events, "--nobuild_event_json_file_path_conversion",
	}, targets)
	return c.watch(ctx, args, events, handle)
}

// targetArguments prefers a file, which has no limit on its length but takes # for a comment.
func targetArguments(folder string, patterns []string) ([]string, error) {
	text := strings.Join(patterns, "\n") + "\n"
	if strings.Contains(text, "#") {
		return append([]string{"--"}, patterns...), nil
	}
	path := filepath.Join(folder, "targets")
	return []string{"--target_pattern_file=" + path}, os.WriteFile(path, []byte(text), 0o666)
}

func (c Client) watch(ctx context.Context, args []string, events string, handle func(*event) error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	output := &tail{also: c.Log}
	command := exec.CommandContext(running, c.Command[0], args...)
	command.Stdout, command.Stderr = output, output
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(os.Interrupt) }, shutdownGrace
	if err := command.Start(); err != nil {
		return fmt.Errorf("cannot start Bazel: %w", err)
	}
	var waitErr error
	ended := make(chan struct{})
	go func() { waitErr = command.Wait(); close(ended) }()
	err := follow(events, ended, handle)
	stop()
	<-ended
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return err
	case waitErr != nil:
		return fmt.Errorf("bazel test failed (%w):\n%s", waitErr, output)
	}
	return nil
}

func statusOf(err error) int {
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		return exited.ExitCode()
	}
	return -1
}

// tail keeps the end of what is written to it.
type tail struct {
	text []byte
	also io.Writer
}

func (t *tail) Write(data []byte) (int, error) {
	const limit = 4096
	if t.also != nil {
		_, _ = t.also.Write(data)
	}
	t.text = append(t.text, data...)
	t.text = t.text[max(0, len(t.text)-limit):]
	return len(data), nil
}

func (t *tail) String() string { return strings.TrimSpace(string(t.text)) }
