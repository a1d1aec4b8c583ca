package execute

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

func onHost(t *testing.T, body func(*testenv.Machine, *Host), settings ...testenv.Setting) {
	t.Parallel()
	testenv.Inside(t, func(m *testenv.Machine) {
		host := Open(Options{StateDir: m.StateDir})
		defer host.Close()
		body(m, host)
	}, append([]testenv.Setting{testenv.Cards("16GiB")}, settings...)...)
}

func workload(m *testenv.Machine, name, steps string) Test {
	return Test{Name: name, Command: process.Command{Args: append([]string{m.Workload}, strings.Fields(steps)...)}}
}

func mustRun(ctx context.Context, t *testing.T, host *Host, test Test) *record.Record {
	result, err := host.Run(ctx, test)
	if err != nil {
		t.Fatal(err)
	}
	return result.Last()
}

func TestATimeoutAndACancellationStopTheWholeTree(t *testing.T) {
	onHost(t, func(m *testenv.Machine, host *Host) {
		slow := workload(m, "slow", "[ detach context forever ] context forever")
		slow.Timeout = 200 * time.Millisecond
		if rec := mustRun(t.Context(), t, host, slow); !rec.TimedOut || rec.Passed || rec.Interrupted {
			t.Errorf("after a timeout: %+v", rec)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stopped := workload(m, "stopped", "context forever")
		stopped.Notify = func(Event) { cancel() }
		if rec := mustRun(ctx, t, host, stopped); rec.TimedOut || rec.Passed || !rec.Interrupted {
			t.Errorf("after a cancellation: %+v", rec)
		}
		if live := m.Record().Live(); len(live) > 0 {
			t.Errorf("still on the card: %+v", live)
		}
	})
}

func TestAFixturesServerLivesUntilCloseAndBlocksNobody(t *testing.T) {
	onHost(t, func(m *testenv.Machine, host *Host) {
		met := " meet=2:" + m.Dir + "/met "
		setup := workload(m, "server", "[ detach alloc=6GiB"+met+"forever ]"+met+"print=done")
		var output strings.Builder
		setup.KeepChildren, setup.Command.Stdout = true, &output
		mustRun(t.Context(), t, host, setup)
		client := mustRun(t.Context(), t, host, workload(m, "client", "context"))
		if seen := m.Record(); output.String() != "done\n" || client.Leaked > 0 || len(seen.Live()) != 1 || !seen.Overlap("server", "client") {
			t.Errorf("output %q, client %+v:\n%s", output.String(), client, seen)
		}
		host.Close()
		if live := m.Record().Live(); len(live) > 0 {
			t.Errorf("still on the card: %+v", live)
		}
	})
}

func TestADetachedWorkloadEndsWithItsMachine(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	t.Run("machine", func(t *testing.T) {
		m := testenv.NewMachine(t)
		cmd := m.Command(m.Workload, strings.Fields("[ detach touch="+m.Dir+"/left forever ] wait="+m.Dir+"/left forever")...)
		cmd.ExtraFiles = []*os.File{writer}
		m.Start(cmd)
		m.Run(m.Command(m.Workload, "wait="+m.Dir+"/left")).Want(0)
	})
	_, _ = writer.Close(), reader.SetReadDeadline(time.Now().Add(testenv.Patience))
	if _, err := io.ReadAll(reader); err != nil { // The pipe ends when the last process that inherited it has.
		t.Error(err)
	}
}

func TestAReservationKeepsTestsOff(t *testing.T) {
	onHost(t, func(m *testenv.Machine, host *Host) {
		release, err := host.Reserve(t.Context(), "bench", m.UUIDs(), nil)
		if err != nil {
			t.Fatal(err)
		}
		impatient := Open(Options{StateDir: m.StateDir, MaxWait: time.Nanosecond})
		if _, err := impatient.Run(t.Context(), workload(m, "t", "context")); !errors.Is(err, ledger.ErrWaitTooLong) {
			t.Errorf("during the reservation: %v", err)
		}
		release()
		mustRun(t.Context(), t, impatient, workload(m, "t", "context"))
	})
}

func TestTheReaperLeavesOtherChildrenTheirStatus(t *testing.T) {
	onHost(t, func(m *testenv.Machine, host *Host) {
		test := Test{Need: Need{Group: record.CPU}, Command: process.Command{Args: []string{"true"}}}
		if _, err := host.Run(t.Context(), test); err != nil {
			t.Fatal(err)
		}
		for range 200 {
			m.Run(m.Command("false")).Want(1)
			if err := exec.Command("true").Run(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestTestsOnAnIntegratedGPUStayWithinTheirContainer(t *testing.T) {
	onHost(t, func(_ *testenv.Machine, host *Host) {
		m, err := host.machine()
		if err != nil {
			t.Fatal(err)
		}
		m.container, host.options.MaxWait = ledger.Container{ID: 1, LimitMiB: 2000}, time.Nanosecond
		if got := host.UsableMiB(m.cards[0]); got != 2000 {
			t.Errorf("%d MiB are usable, want 2000", got)
		}
		test := Test{Need: Need{Group: record.Shared, MemoryMiB: 200, HostMemoryMiB: 900}}
		first, err := host.Hold(t.Context(), test)
		if err != nil {
			t.Fatal(err)
		}
		defer first.Release()
		if _, err := host.Hold(t.Context(), test); !errors.Is(err, ledger.ErrWaitTooLong) || !strings.Contains(err.Error(), "its container") {
			t.Errorf("a second test got %v, want it to wait for its container", err)
		}
	}, testenv.Cards("16GiB:integrated"))
}
