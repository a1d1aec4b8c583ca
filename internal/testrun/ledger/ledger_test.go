package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
)

// The real folder under contention. A death is the loss of the files with no release.
func TestConcurrentRequestsAndDeaths(t *testing.T) {
	const capacity, workers, rounds = 1000, 12, 25
	ledger := &Ledger{Folder: t.TempDir()}
	cards := []Card{{UUID: "a", CapacityMiB: capacity}, {UUID: "b", CapacityMiB: capacity}, {UUID: "c", CapacityMiB: capacity}}
	var mu sync.Mutex
	given := map[string]int64{}
	add := func(uuids []string, mib int64) {
		mu.Lock()
		defer mu.Unlock()
		for _, uuid := range uuids {
			if given[uuid] += mib; given[uuid] > capacity {
				t.Errorf("card %s has given out %d MiB", uuid, given[uuid])
			}
		}
	}
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for round := range rounds {
				request := Request{Name: fmt.Sprint(worker, "/", round), Cards: cards, Count: 1 + random.IntN(3), BudgetMiB: 100 * random.Int64N(8)}
				held, err := ledger.Acquire(t.Context(), request, Wait{})
				if err != nil || len(held.Cards()) != request.Count {
					t.Errorf("%+v: %v", request, err)
					return
				}
				mib := request.BudgetMiB
				if request.exclusive() {
					mib = capacity
				}
				add(held.Cards(), mib)
				runtime.Gosched()
				add(held.Cards(), -mib)
				if random.IntN(8) == 0 {
					held.stopUpkeep()
					held.files.withdraw()
				}
				held.Release()
			}
		})
	}
	running.Wait()
	if survey, err := ledger.Survey(t.Context(), nil); err != nil || len(survey.Entries) > 0 {
		t.Errorf("at the end: %+v, %v", survey, err)
	}
}

func TestAWaitEndsWithItsContextAndLeavesNothing(t *testing.T) {
	ledger := &Ledger{Folder: t.TempDir()}
	request := Request{Cards: []Card{{UUID: "a"}}}
	held, err := ledger.Acquire(t.Context(), request, Wait{})
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := ledger.Acquire(ctx, request, Wait{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if survey, err := ledger.Survey(t.Context(), nil); err != nil || len(survey.Entries) != 1 {
		t.Errorf("afterwards: %+v, %v", survey, err)
	}
}
