package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/process"
)

const (
	// grace is the time between SIGTERM and SIGKILL, in which a tool writes its partial results.
	grace = 3 * time.Second
	// mostOutput is how much is kept of each of a command's streams, from its end.
	mostOutput = 256 << 10
)

// result is how a command ended.
type result struct {
	program        string
	stdout, stderr string
	status         process.Status
	took           time.Duration
	// err says why the command did not run to its end: it matches the context's error if stopped.
	err error
}

func (r *result) ok() bool { return r.err == nil && r.status.Code == 0 }

func (r *result) stopped() bool {
	return errors.Is(r.err, context.DeadlineExceeded) || errors.Is(r.err, context.Canceled)
}

func (r *result) String() string {
	switch {
	case r.stopped() && r.took == 0:
		return "the step ended before all its commands had run; --only gives it more time"
	case errors.Is(r.err, context.DeadlineExceeded):
		return fmt.Sprintf("%s ran out of time after %.0f s", r.program, r.took.Seconds())
	case errors.Is(r.err, context.Canceled):
		return r.program + " was interrupted"
	case r.err != nil:
		return r.err.Error()
	}
	return strings.TrimSuffix(fmt.Sprintf("%s ended with %s: %s", r.program, r.status, lastLines(r.stderr, 1)), ": ")
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// commandLimit is the time limit of a short command, so that one hang does not use up its step.
// The short form may run on a crowded machine.
func (s *session) commandLimit() time.Duration { return pick(s, 20*time.Second, 90*time.Second) }

// quick runs a command that should take a few seconds at most.
func (s *session) quick(ctx context.Context, args ...string) *result {
	ctx, cancel := context.WithTimeout(ctx, s.commandLimit())
	defer cancel()
	return s.run(ctx, args...)
}

// run runs a command until it or the context ends, and logs it. Like env, it takes NAME=VALUE
// settings before the program. The archive's programs are first on the PATH.
func (s *session) run(ctx context.Context, args ...string) *result {
	first := slices.IndexFunc(args, func(arg string) bool { return !strings.Contains(arg, "=") || strings.HasPrefix(arg, "/") })
	r := &result{program: filepath.Base(args[first]), err: ctx.Err()}
	if r.err != nil {
		return r
	}
	s.logf("$ %s\n", strings.Join(args, " "))
	path := "PATH=" + filepath.Join(s.Root, "bin") + string(os.PathListSeparator) + os.Getenv("PATH")
	r.err = r.execute(ctx, process.Command{Args: args[first:], Dir: s.scratch, Env: slices.Concat(os.Environ(), []string{path}, args[:first])})
	ending := r.status.String()
	if r.err != nil {
		ending = r.String()
	}
	s.logf("%s%s[%s, %.3f s]\n\n", r.stdout, r.stderr, ending, r.took.Seconds())
	return r
}

func (s *session) logf(format string, args ...any) { _, _ = fmt.Fprintf(s.log, format, args...) }

// execute collects the output in files: a pipe would wait for a process that is stuck in the driver.
func (r *result) execute(ctx context.Context, command process.Command) error {
	for stream, text := range map[*io.Writer]*string{&command.Stdout: &r.stdout, &command.Stderr: &r.stderr} {
		file, err := os.CreateTemp(command.Dir, "output-")
		if err != nil {
			return err
		}
		*stream = file
		defer func() {
			*text = tail(file.Name())
			file.Close()
			_ = os.Remove(file.Name())
		}()
	}
	start := time.Now()
	p, err := process.Start(command)
	if err != nil {
		return err
	}
	select {
	case <-p.Done():
		r.status = p.Wait()
	case <-ctx.Done():
		err = ctx.Err()
	}
	r.took = time.Since(start)
	stop(p)
	return err
}

// stop ends what is left of a command, and does not wait long for a process that cannot be killed.
func stop(p *process.Process) {
	gone := make(chan struct{})
	go func() {
		p.Stop(grace)
		p.Close()
		close(gone)
	}()
	select {
	case <-gone:
	case <-time.After(grace + time.Second):
	}
}

// tail returns the end of a file, or nothing if it cannot be read.
func tail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-mostOutput, io.SeekEnd) // It fails on a shorter file, which is then read whole.
	text, _ := io.ReadAll(io.LimitReader(file, mostOutput))
	return strings.ToValidUTF8(string(text), "?")
}

// succeeded reports whether a command ended well, and otherwise records a problem for the step.
func (s *session) succeeded(r *result) bool {
	switch {
	case r.stopped():
		s.markIncomplete("%s", r)
	case !r.ok():
		s.fail("%s", r)
	}
	return r.ok()
}

// write makes a file in the commands' working folder.
func (s *session) write(name string, lines []string) bool {
	return s.noError(os.WriteFile(filepath.Join(s.scratch, name), []byte(strings.Join(lines, "\n")+"\n"), 0o666))
}

func (s *session) noError(err error) bool {
	if err != nil {
		s.fail("%v", err)
	}
	return err == nil
}
