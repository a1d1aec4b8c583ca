package execute

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func until(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testenv.Patience); !met(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that", what)
		}
	}
}

// peaks spells a record's cards and their peaks, in the order in which the test saw them.
func peaks(rec *record.Record) string {
	words := []string{string(rec.Method)}
	for _, card := range rec.Cards {
		if card.PeakMiB != nil {
			words = append(words, fmt.Sprintf("%d:%d", card.Index, *card.PeakMiB))
		}
	}
	return strings.Join(words, " ")
}

// runTogether runs workloads in a pool, one after another without waiting. When all have done their
// steps and ready is true, it lets them end.
func runTogether(t *testing.T, m *testenv.Machine, host *Host, pool *Pool, ready func() bool, steps ...string) []*record.Record {
	records := make([]*record.Record, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		test := workload(m, fmt.Sprint("t", i), fmt.Sprintf("%s touch=%s/done%d wait=%s/end", step, m.Dir, i, m.Dir))
		test.Pool = pool
		running.Go(func() {
			result, _ := host.Run(t.Context(), test)
			records[i] = result.Last()
		})
		m.Run(m.Command(m.Workload, fmt.Sprintf("wait=%s/done%d", m.Dir, i))).Want(0)
	}
	until(t, "they are measured", ready)
	if err := os.WriteFile(m.Dir+"/end", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	running.Wait()
	return records
}

func TestAPoolRunsUnknownTestsTogetherAndKeepsOtherJobsOut(t *testing.T) {
	onHost(t, func(m *testenv.Machine, host *Host) {
		pool := must(host.OpenPool(t.Context(), "pool", nil, nil))(t)
		defer pool.Close()
		impatient := Open(Options{StateDir: m.StateDir, MaxWait: time.Nanosecond})
		if _, err := impatient.Hold(t.Context(), Test{Need: Need{Group: record.Shared, MemoryMiB: 1}}); !errors.Is(err, ledger.ErrWaitTooLong) {
			t.Errorf("another job: %v", err)
		}
		records := runTogether(t, m, host, pool, func() bool {
			usage := must(pool.Usage())(t)
			return usage[0].Unseen+usage[1].Unseen == 0 && usage[0].Tests == 2 && usage[0].FreeMiB == 16128-1152-3200
		}, "alloc=1GiB hold=300ms", "alloc=2GiB hold=300ms", "alloc=3GiB hold=500ms")
		for i, want := range []string{"process 0:1152 1:0", "process 1:2176 0:0", "process 0:3200 1:0"} {
			if rec := records[i]; peaks(rec) != want || !rec.Pooled || !rec.Passed || len(rec.Neighbours) != 2 {
				t.Errorf("got %s, want %s: %+v", peaks(rec), want, rec)
			}
		}
		alone := workload(m, "alone", "alloc=1GiB hold=500ms")
		alone.Pool, alone.Cards = pool, []*gpu.Device{pool.Cards()[1], pool.Cards()[0]}
		if got := peaks(mustRun(t.Context(), t, host, alone)); got != "device 1:1152 0:0" || !host.TellsProcessesApart() {
			t.Errorf("a test alone in the pool: %s", got)
		}
	}, testenv.Cards("2x16GiB"))
}

func TestAPoolFindsOutThatTheListIsBlind(t *testing.T) {
	for _, driver := range []testenv.Setting{testenv.HiddenProcesses, testenv.NotAvailable, testenv.OneProcess} {
		t.Run(string(driver), func(t *testing.T) {
			onHost(t, func(m *testenv.Machine, host *Host) {
				pool := must(host.OpenPool(t.Context(), "pool", nil, nil))(t)
				defer pool.Close()
				listed := func() bool { // On a busy machine the rate limit can put a list off for seconds.
					pool.mu.Lock()
					first := pool.seats[0]
					pool.mu.Unlock()
					first.session.Load().AwaitList()
					return true
				}
				records := runTogether(t, m, host, pool, listed, "alloc=1GiB", "alloc=1GiB hold=500ms")
				if peaks(records[0]) != "none" || peaks(records[1]) != "none" || host.TellsProcessesApart() {
					t.Errorf("measured as %s and %s", peaks(records[0]), peaks(records[1]))
				}
			}, driver)
		})
	}
}

func TestWorkersAreMeasuredForEachWindow(t *testing.T) {
	onHost(t, func(m *testenv.Machine, host *Host) {
		hold := must(host.Hold(t.Context(), Test{Name: "crew", Need: Need{Group: record.Shared, MemoryMiB: 2048}}))(t)
		defer hold.Release()
		start := func(steps ...string) (*testenv.Process, *Worker) {
			cmd := m.Command(m.Workload, append([]string{"wait"}, steps...)...)
			cmd.Env = hold.Environment(cmd.Env, hold.Cards())
			p := m.Start(cmd)
			return p, must(hold.Attach(cmd.Process.Pid, hold.Cards()))(t)
		}
		step := func(p *testenv.Process, w *Worker, mib int64) {
			p.Release()
			until(t, fmt.Sprint("it holds ", mib), func() bool { return slices.Equal(w.Current(), []int64{mib}) })
		}
		a, first := start("alloc=1GiB", "wait", "alloc=4GiB", "wait", "free", "wait")
		b, second := start("alloc=512MiB", "forever")
		step(a, first, 1152)
		step(b, second, 640)
		small := must(first.Window("small"))(t)
		if err := hold.Resize(t.Context(), ledger.Size{BudgetsMiB: []int64{8192}}); err != nil {
			t.Fatal(err)
		}
		step(a, first, 5248)
		step(a, first, 1152)
		large, idle := must(first.Window("large"))(t), must(first.Window("idle"))(t)
		got := []string{peaks(small), peaks(large), peaks(idle), peaks(must(second.Window("other"))(t))}
		if !slices.Equal(got, []string{"process 0:1152", "process 0:5248", "process 0:1152", "process 0:640"}) || large.BudgetMiB != 8192 {
			t.Errorf("got %q with a budget of %d", got, large.BudgetMiB)
		}
		until(t, "the ledger knows their sum", func() bool {
			used := must(host.Survey(t.Context()))(t).Entries[0].Held[0].UsedMiB
			return used != nil && *used == 1152+640
		})
		second.Stop(0)
		b.Wait()

		m.SetFaults(testenv.Unknown(0))
		<-first.Failed()
		rec, err := first.Window("last")
		if _, named := errors.AsType[*gpu.CardError](err); !named || rec.MachineFault == "" || len(host.Faults()) != 1 {
			t.Errorf("after the card died: %v, %+v", err, rec)
		}
	})
}

func TestAPreferredCardIsTakenOnlyIfItHasRoom(t *testing.T) {
	onHost(t, func(_ *testenv.Machine, host *Host) {
		cards := must(host.Cards())(t)
		for _, want := range []int{1, 1, 0} {
			hold := must(host.Hold(t.Context(), Test{Need: Need{Group: record.Shared, MemoryMiB: 7000}, Prefer: cards[1:]}))(t)
			t.Cleanup(hold.Release)
			if got := hold.Cards()[0].Index; got != want {
				t.Errorf("got card %d, want %d", got, want)
			}
		}
	}, testenv.Cards("2x16GiB"))
}

func TestAWorkerThatIgnoresItsMaskIsFound(t *testing.T) {
	onHost(t, func(m *testenv.Machine, host *Host) {
		cards := must(host.Cards())(t)
		hold := must(host.Hold(t.Context(), Test{Cards: cards[:1]}))(t)
		defer hold.Release()
		stray := m.Hold("stray", "card=1", "alloc=1GiB")
		worker := must(hold.Attach(stray.Cmd.Process.Pid, hold.Cards()))(t)
		until(t, "it is found on the other card", func() bool {
			rec := must(worker.Window("t"))(t)
			return slices.Equal(rec.Escaped, []string{cards[1].UUID}) && peaks(rec) == "none"
		})
	}, testenv.Cards("2x16GiB"))
}
