// Package bazel lists and runs the tests of a Bazel workspace through Bazel's own client, and
// reads what became of them from its build event file. It knows Bazel 7 and later.
package bazel

import (
	"cmp"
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

	"github.com/gpuci/gpuci/internal/process"
)

// Bazel's exit statuses.
const (
	BuildFailed      = 1
	BadCommandLine   = 2
	TestsFailed      = 3
	NoTests          = 4
	Interrupted      = 8
	EnvironmentFault = 36
)

// shutdownGrace is how long an interrupted Bazel has to stop its tests.
const shutdownGrace = 30 * time.Second

// Client runs Bazel in the current folder.
type Client struct {
	Command []string  // the program and its startup options
	Log     io.Writer // gets Bazel's own output as it comes; may be nil
	// Stdout and Stderr, if set, are Bazel's own. An error then holds none of its output.
	Stdout, Stderr io.Writer
	// KeepEvents, if set, is the path of a copy of the build event file.
	KeepEvents string
}

// Program returns the words of a --bazel-command, which is a path that may have spaces, or a program
// with startup options. Without one it is the Bazel that Find finds.
func Program(command string) ([]string, error) {
	if _, err := os.Stat(command); err == nil {
		return []string{command}, nil
	}
	if words := strings.Fields(command); len(words) > 0 {
		return words, nil
	}
	program, err := Find()
	return []string{program}, err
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

// batchFlags suit a command whose output is kept for an error message.
var batchFlags = []string{"--build_tests_only", "--color=no", "--curses=no"}

// Patterns turns labels that Bazel has reported into patterns that it takes. It reports another
// repository by its canonical name, which needs "@@".
func Patterns(labels []string) []string {
	patterns := slices.Clone(labels)
	for i, label := range labels {
		if strings.HasPrefix(label, "@") && !strings.HasPrefix(label, "@@") {
			patterns[i] = "@" + label
		}
	}
	return patterns
}

// List returns the labels of the tests that `bazel test` would run. Unlike a query, it follows
// the flags' filters, and leaves out manual and incompatible tests.
func (c Client) List(ctx context.Context, flags, patterns []string) ([]string, error) {
	var labels []string
	skipped, sound, whole := map[string]bool{}, true, false
	err := c.invoke(ctx, slices.Concat(flags, batchFlags, []string{"--nobuild"}), patterns, func(e *event) error {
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
	if err != nil && (StatusOf(err) != BuildFailed || !sound || !whole || labels == nil) {
		return nil, err
	}
	slices.Sort(labels)
	return slices.DeleteFunc(slices.Compact(labels), func(label string) bool { return skipped[label] }), nil
}

// Test runs tests afresh, and calls finished with each one's runs once they have all ended. A
// test's failure is no error.
func (c Client) Test(ctx context.Context, flags, labels []string, finished func(label string, runs []Run) error) error {
	runs := map[string][]Run{}
	flags = slices.Concat(flags, batchFlags, []string{"--nocache_test_results", "--flaky_test_attempts=1", "--test_keep_going"})
	err := c.invoke(ctx, flags, Patterns(labels), func(e *event) error {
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
	if StatusOf(err) == TestsFailed {
		return nil
	}
	return err
}

// invoke runs `bazel test` on any number of patterns.
func (c Client) invoke(ctx context.Context, flags, patterns []string, handle func(*event) error) error {
	folder, err := os.MkdirTemp("", "gpuci-bazel-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	targets, err := targetArguments(folder, patterns)
	if err != nil {
		return err
	}
	return c.stream(ctx, flags, targets, handle)
}

// eventFlagCount is the number of flags that stream adds.
const eventFlagCount = 2

// stream runs `bazel test`, and hands on each event as Bazel writes it.
func (c Client) stream(ctx context.Context, flags, targets []string, handle func(*event) error) error {
	folder, err := os.MkdirTemp("", "gpuci-bazel-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	events := filepath.Join(folder, "events.json")
	eventFlags := [eventFlagCount]string{"--build_event_json_file=" + events, "--nobuild_event_json_file_path_conversion"}
	err = c.watch(ctx, slices.Concat(c.Command[1:], []string{"test"}, flags, eventFlags[:], targets), events, handle)
	if c.KeepEvents == "" {
		return err
	}
	text, copyErr := os.ReadFile(events)
	if copyErr == nil {
		copyErr = os.WriteFile(c.KeepEvents, text, 0o666)
	}
	return cmp.Or(err, copyErr)
}

// targetArguments prefers a file, which has no limit on its length but takes # for a comment.
func targetArguments(folder string, patterns []string) ([]string, error) {
	text := strings.Join(patterns, "\n") + "\n"
	if strings.Contains(text, "#") {
		return append([]string{"--target_pattern_file=", "--"}, patterns...), nil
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
	if c.Stderr != nil {
		command.Stdout, command.Stderr = c.Stdout, c.Stderr
	}
	process.InterruptOnCancel(command)
	command.WaitDelay = shutdownGrace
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

// StatusOf returns Bazel's exit status from the error of a command, or -1 if it has none.
func StatusOf(err error) int {
	if err == nil {
		return 0
	}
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
