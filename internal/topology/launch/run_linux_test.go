package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/envdump"
)

// shell returns a job that runs a script in each process. $DIR is a folder for all of them.
func shell(t *testing.T, workers int, script string) (Job, *bytes.Buffer) {
	var out bytes.Buffer
	return Job{
		Launcher: env.Torchrun, Workers: workers, Args: []string{"sh", "-c", script},
		Env: []string{"PATH=" + os.Getenv("PATH"), "DIR=" + t.TempDir()}, Grace: time.Minute, Stdout: &out, Stderr: &out,
	}, &out
}

// awaitFiles is a script's way to wait until the other processes have made files.
func awaitFiles(names ...string) string {
	return "for f in " + strings.Join(names, " ") + `; do until [ -e "$DIR/$f" ]; do sleep 0.01; done; done; `
}

func sortedLines(out *bytes.Buffer) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(out.String(), "\n"), "\n"))
}

func TestTheEnvironmentsAreRight(t *testing.T) {
	for _, c := range []struct {
		launcher env.Launcher
		servers  int
	}{{env.Torchrun, 0}, {env.Paddle, 0}, {env.Paddle, 2}} {
		job, out := shell(t, 3, `env; touch "$DIR/$TRAINING_ROLE$$"; until [ "$(ls "$DIR" | wc -l)" = "$ALL" ]; do sleep 0.01; done`)
		job.Launcher, job.Servers = c.launcher, c.servers
		// What an enclosing launcher left must not get through.
		job.Env = append(job.Env, fmt.Sprint("ALL=", 3+c.servers), "RANK=9", "PADDLE_TRAINER_ENDPOINTS=old:1", "OMP_NUM_THREADS=4")
		if err := Run(t.Context(), job); err != nil {
			t.Fatal(err)
		}
		dumps, err := envdump.Parse("output", out.Bytes(), env.Matters)
		if err != nil || len(dumps) != 3+c.servers || dumps[0].Vars["OMP_NUM_THREADS"] != "4" {
			t.Fatalf("%+v: %v\n%s", c, err, out)
		}
		got := env.Read(dumps, env.Options{})
		if last := got.Processes[2]; len(got.Findings) > 0 || last.Launcher != c.launcher || last.WorkerIndex != 2 || last.WorkerNum != 3 || last.ServerNum != c.servers {
			t.Errorf("%+v: the last worker concludes %+v, with %+v", c, last, got.Findings)
		}
	}
}

func TestPortsAreDistinct(t *testing.T) {
	ports, err := freePorts(64)
	if err != nil || len(slices.Compact(slices.Sorted(slices.Values(ports)))) != 64 || slices.Contains(ports, 0) {
		t.Errorf("got %v, %v", ports, err)
	}
}

func TestWholeLinesArePrefixedOnTheirOwnStream(t *testing.T) {
	job, out := shell(t, 2, `printf a; touch "$DIR/$RANK"; `+awaitFiles("0", "1")+`printf 'b\n\nlast'; echo oops >&2`)
	var stderr bytes.Buffer
	job.Stderr = &stderr
	if err := Run(t.Context(), job); err != nil {
		t.Fatal(err)
	}
	if got, want := sortedLines(out), []string{"[0] ", "[0] ab", "[0] last", "[1] ", "[1] ab", "[1] last"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := sortedLines(&stderr), []string{"[0] oops", "[1] oops"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOneFailureStopsEveryProcessAndDescendant(t *testing.T) {
	job, out := shell(t, 3, `if [ "$RANK" = 1 ]; then `+awaitFiles("0", "2")+`exit 7; fi
		trap '' TERM; sleep 600 & echo $!; touch "$DIR/$RANK"; wait`)
	job.Grace = 10 * time.Millisecond
	err := Run(t.Context(), job)
	if _, ok := errors.AsType[*JobError](err); !ok || err.Error() != "process 1 failed: exit status 7; stopped 2 processes still running: 0, 2" {
		t.Errorf("got %v", err)
	}
	for _, line := range sortedLines(out) {
		pid, err := strconv.Atoi(line[len("[0] "):])
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil || bytes.Contains(stat, []byte("(sleep) S")) {
			t.Errorf("descendant %q lives: %s, %v", line, stat, err)
		}
	}
}

func TestServersAreStoppedAfterTheLastWorker(t *testing.T) {
	job, out := shell(t, 1, `if [ "$TRAINING_ROLE" = TRAINER ]; then `+awaitFiles("up")+`exit; fi
		trap 'echo bye; exit 1' TERM; touch "$DIR/up"; while :; do sleep 0.01; done 2>/dev/null`)
	job.Launcher, job.Servers = env.Paddle, 1
	if err := Run(t.Context(), job); err != nil || !strings.Contains(out.String(), "[1] bye\n") {
		t.Errorf("got %v, after %q", err, out)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestOtherEnds(t *testing.T) {
	const waits = "echo up; exec sleep 600"
	t.Run("signal", func(t *testing.T) {
		job, _ := shell(t, 1, "kill -KILL $$")
		if err := Run(t.Context(), job); err == nil || err.Error() != "process 0 failed: signal SIGKILL" {
			t.Errorf("got %v", err)
		}
	})
	t.Run("timeout", func(t *testing.T) {
		job, _ := shell(t, 2, waits)
		job.Timeout = time.Millisecond
		if err := Run(t.Context(), job); err == nil || err.Error() != "timed out after 1ms; stopped 2 processes still running: 0-1" {
			t.Errorf("got %v", err)
		}
	})
	t.Run("interrupt", func(t *testing.T) {
		job, _ := shell(t, 2, waits)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		job.Stdout = writerFunc(func(data []byte) (int, error) { cancel(); return io.Discard.Write(data) })
		if err := Run(ctx, job); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("lost output", func(t *testing.T) {
		job, _ := shell(t, 2, waits)
		job.Stdout = writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })
		if err := Run(t.Context(), job); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("no program", func(t *testing.T) {
		job, _ := shell(t, 2, "")
		job.Args = []string{filepath.Join(t.TempDir(), "absent")}
		if err := Run(t.Context(), job); !errors.As(err, new(*ProgramError)) || !errors.Is(err, os.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	})
}
