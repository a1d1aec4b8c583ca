package runner

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func openHost(t *testing.T, m *testenv.Machine) *execute.Host {
	host := execute.Open(execute.Options{StateDir: m.StateDir})
	t.Cleanup(host.Close)
	return host
}

func TestPoolLetsAWaitingJobHaveItsTurn(t *testing.T) {
	t.Parallel()
	testenv.Inside(t, func(m *testenv.Machine) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var running atomic.Int32
		var served atomic.Bool
		var other sync.WaitGroup
		ask := sync.OnceFunc(func() {
			other.Go(func() {
				hold, err := openHost(t, m).Hold(ctx, execute.Test{Name: "another job"})
				if err != nil {
					t.Errorf("the other job got no turn: %v", err)
					return
				}
				defer hold.Release()
				if count := running.Load(); count > 0 {
					t.Errorf("the other job got the card beside %d tests", count)
				}
				served.Store(true)
			})
		})
		// The tests repeat until the other job has been served, so the pool never runs out of work.
		front := Suite{Tests: []suite.Test{{Name: "a"}, {Name: "b"}}, Starter: starterFunc(func(*Attempt) Outcome {
			running.Add(1)
			defer running.Add(-1)
			ask()
			time.Sleep(10 * time.Millisecond)
			return Outcome{Verdict: suite.Passed, Final: served.Load()}
		})}
		options := Options{ShareUnmeasured: true, Jobs: 2, Repeat: 1 << 30, LogDir: t.TempDir(), poolTurn: time.Millisecond}
		result, err := run(ctx, openHost(t, m), front, wholeSuite(front.Tests), options)
		other.Wait()
		if err != nil || result.Count(suite.Passed) != 2 {
			t.Errorf("the run did not go on after the other job: %v, %+v", err, result)
		}
	}, testenv.Cards("4GiB"))
}

func TestPoolIgnoresJobsThatWaitForOtherCards(t *testing.T) {
	t.Parallel()
	testenv.Inside(t, func(m *testenv.Machine) {
		host := openHost(t, m)
		cards, err := host.Cards()
		if err != nil {
			t.Fatal(err)
		}
		second := execute.Test{Name: "another job", Cards: cards[1:]}
		hold, err := host.Hold(t.Context(), second)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		var waiter sync.WaitGroup
		waiter.Go(func() { _, _ = host.Hold(ctx, second) })
		for !othersWait(ctx, host, cards[1:]) && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if othersWait(ctx, host, cards[:1]) || ctx.Err() != nil {
			t.Errorf("the waiter was not seen on the second card alone (%v)", ctx.Err())
		}
		cancel()
		waiter.Wait()
		hold.Release()
	}, testenv.Cards("2x4GiB"))
}
