package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The real folder under contention, with a lock that is broken at any moment. A death is the
// loss of the files with no release.
func TestConcurrentRequestsAndDeaths(t *testing.T) {
	const capacity = 1000
	workers, rounds := 12, 25
	if runtime.GOOS == "windows" {
		workers, rounds = 5, 4
	}
	ledger := &Ledger{Folder: t.TempDir()}
	cards := []Candidate{{UUID: "a", CapacityMiB: capacity}, {UUID: "b", CapacityMiB: capacity}, {UUID: "c", CapacityMiB: capacity}}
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
	stop := make(chan struct{})
	var breaking sync.WaitGroup
	breaking.Go(func() { keepBreakingTheLock(ledger, stop) })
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
	close(stop)
	breaking.Wait()
	if survey, err := ledger.Survey(t.Context(), nil); err != nil || len(survey.Entries) > 0 {
		t.Errorf("at the end: %+v, %v", survey, err)
	}
}

func TestAWaitEndsWithItsContextAndLeavesNothing(t *testing.T) {
	ledger := &Ledger{Folder: t.TempDir()}
	request := Request{Cards: []Candidate{{UUID: "a"}}}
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

func keepBreakingTheLock(ledger *Ledger, stop <-chan struct{}) {
	for {
		start, pause := time.Now(), time.Millisecond
		if f, err := openFolder(ledger.Path()); err == nil {
			_ = f.install(accountsName, nil, true)
			f.close()
		}
		// A decision must fit between two breaks, and under Wine each file call is far slower.
		if runtime.GOOS == "windows" {
			pause = 100 * time.Since(start)
		}
		select {
		case <-stop:
			return
		case <-time.After(pause):
		}
	}
}

// host is a real ledger whose cards, a and b, have 16000 MiB each and report the same use.
type host struct {
	*Ledger
	t       *testing.T
	cards   []Candidate
	usedMiB atomic.Int64
}

func newHost(t *testing.T) *host {
	t.Parallel()
	h := &host{t: t, cards: []Candidate{{UUID: "a", CapacityMiB: 16000}, {UUID: "b", CapacityMiB: 16000}}}
	h.Ledger = &Ledger{Folder: t.TempDir(), Used: func(string) (int64, error) { return h.usedMiB.Load(), nil }}
	return h
}

// onA asks for a budget on the first card.
func (h *host) onA(mib int64) Request { return Request{Cards: h.cards[:1], BudgetMiB: mib} }

func (h *host) want(err, want error) {
	h.t.Helper()
	if !errors.Is(err, want) {
		h.t.Fatalf("got the error %v, want %v", err, want)
	}
}

// noWait gives up after the first decision.
var noWait = Wait{Limit: time.Nanosecond}

// try returns nil if the request has no room now.
func (h *host) try(ledger *Ledger, request Request) *Lease {
	h.t.Helper()
	lease, err := ledger.Acquire(h.t.Context(), request, noWait)
	if err != nil {
		h.want(err, ErrWaitTooLong)
		return nil
	}
	h.t.Cleanup(lease.Release)
	return lease
}

func (h *host) take(ledger *Ledger, request Request) *Lease {
	h.t.Helper()
	lease := h.try(ledger, request)
	if lease == nil {
		h.t.Fatalf("there is no room for %+v", request)
	}
	return lease
}

// until waits for the ledger to meet a condition.
func (h *host) until(met func(*Survey) bool) {
	h.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		survey, err := h.Survey(h.t.Context(), h.cards)
		if h.want(err, nil); met(survey) {
			return
		}
		if time.Now().After(deadline) {
			h.t.Fatalf("the ledger stays at %+v", survey)
		}
	}
}

// queue starts a wait, and returns once it is the last in the queue.
func (h *host) queue(wait func() error) <-chan error {
	h.t.Helper()
	done := make(chan error, 1)
	go func() { done <- wait() }()
	h.until(func(s *Survey) bool { return len(s.Entries) > 0 && s.Entries[len(s.Entries)-1].queued() })
	return done
}

func (h *host) passThrough(request Request, wait Wait) func() error {
	return func() error {
		lease, err := h.Acquire(h.t.Context(), request, wait)
		if err == nil {
			lease.Release()
		}
		return err
	}
}

func TestARequestThatGivesUpLeavesNothingAndDelaysNoWaiter(t *testing.T) {
	h := newHost(t)
	holder := h.take(h.Ledger, h.onA(8000))
	whole := h.queue(h.passThrough(h.onA(0), Wait{}))
	expect(t, "refused", h.try(h.Ledger, h.onA(1000)) == nil, true)
	expect(t, "cards", h.take(h.Ledger, Request{Cards: h.cards, Count: 1, BudgetMiB: 1000}).Cards(), []string{"b"})
	h.until(func(s *Survey) bool { return len(s.Entries) == 3 })
	holder.Release()
	h.want(<-whole, nil)
}

func TestALeaseGrowsAndShrinks(t *testing.T) {
	h := newHost(t)
	worker, other := h.take(h.Ledger, h.onA(1000)), h.take(h.Ledger, h.onA(8000))
	h.want(worker.Resize(t.Context(), Size{BudgetsMiB: []int64{8000}}, noWait), nil)
	h.want(worker.Resize(t.Context(), Size{BudgetsMiB: []int64{8001}}, noWait), ErrWaitTooLong)
	h.want(worker.Resize(t.Context(), Size{BudgetsMiB: []int64{16001}}, noWait), ErrNeverFits)
	h.want(worker.Resize(t.Context(), Size{BudgetsMiB: []int64{1, 1}}, noWait), ErrNeverFits)
	expect(t, "alone beside another", worker.Alone(), false)

	grown := h.queue(func() error { return worker.Resize(t.Context(), Size{}, Wait{}) })
	h.want(other.Resize(t.Context(), Size{BudgetsMiB: []int64{9000}}, Wait{}), ErrWanted)
	other.Release()
	h.want(<-grown, nil)
	expect(t, "alone on the whole card", worker.Alone(), true)

	waiter := h.queue(h.passThrough(h.onA(15000), Wait{}))
	h.want(worker.Resize(t.Context(), Size{BudgetsMiB: []int64{1000}}, Wait{}), nil)
	h.want(<-waiter, nil)
}

func TestAGrowthThatIsGivenUpLeavesTheOldSize(t *testing.T) {
	h := newHost(t)
	worker := h.take(h.Ledger, h.onA(1000))
	h.take(h.Ledger, h.onA(8000))
	h.want(worker.Resize(t.Context(), Size{}, Wait{Limit: time.Millisecond}), ErrWaitTooLong)
	h.take(h.Ledger, h.onA(7000))
	expect(t, "full", h.try(h.Ledger, h.onA(1)) == nil, true)
}

func TestAnIdleLeaseLearnsThatItIsWanted(t *testing.T) {
	h := newHost(t)
	worker := h.take(h.Ledger, h.onA(8000))
	h.want(worker.Resize(t.Context(), Size{BudgetsMiB: []int64{500}, Idle: true}, Wait{}), nil)
	whole := h.queue(h.passThrough(h.onA(0), Wait{}))
	<-worker.Wanted()
	worker.Release()
	h.want(<-whole, nil)
}

func TestANestedLeaseThatOutlivesItsParentStillTakesMemory(t *testing.T) {
	h := newHost(t)
	outer := h.take(h.Ledger, h.onA(1000))
	inner := h.take(&Ledger{Folder: h.Folder, Used: h.Used, Parent: outer.ID()}, h.onA(1000))
	h.usedMiB.Store(900)
	inner.Publish("a", 900)
	h.until(func(s *Survey) bool { return s.Entries[1].Held[0].UsedMiB != nil })
	outer.Release()
	expect(t, "refused", h.try(h.Ledger, h.onA(15500)) == nil, true)
}

func TestAWaiterKnowsWhatItsOwnProcessHasPublishedBeforeThatIsWritten(t *testing.T) {
	h := newHost(t)
	staying, leaving := h.take(h.Ledger, h.onA(8000)), h.take(h.Ledger, h.onA(7000))
	staying.stopUpkeep()
	leaving.Release()
	h.usedMiB.Store(6000)
	expect(t, "refused while the memory may be draining", h.try(h.Ledger, h.onA(7000)) == nil, true)
	staying.Publish("a", 6000)
	h.take(h.Ledger, h.onA(7000))
}

func TestALostCardLeavesTheRequest(t *testing.T) {
	h := newHost(t)
	errLost := errors.New("fell off the bus")
	var gone atomic.Bool
	var calls atomic.Int64
	sick := &Ledger{Folder: h.Folder, Used: func(uuid string) (int64, error) {
		if calls.Add(1) == 1 || uuid == "a" && gone.Load() { // One error is forgiven.
			return 0, errLost
		}
		return 0, nil
	}}
	holder := h.take(sick, Request{Cards: h.cards})
	expect(t, "cards", holder.Cards(), []string{"a", "b"})
	var lease *Lease
	waiting := h.queue(func() (err error) {
		lease, err = sick.Acquire(t.Context(), Request{Cards: h.cards, Count: 1}, Wait{})
		return err
	})
	gone.Store(true)
	h.until(func(s *Survey) bool { return !s.Entries[1].MayUse("a") })
	holder.Release()
	h.want(<-waiting, nil)
	defer lease.Release()
	expect(t, "cards", lease.Cards(), []string{"b"})
	for _, both := range []int{2, 0} { // The second asks for all.
		_, err := sick.Acquire(t.Context(), Request{Cards: h.cards, Count: both}, noWait)
		h.want(err, errLost)
	}
}

// A visit that does not end is what others see of a process that was suspended under the lock.
func TestASuspendedHolderOfTheLockStopsNobodyAndGrantsNothing(t *testing.T) {
	h := newHost(t)
	h.take(h.Ledger, Request{Cards: h.cards[1:]}).Release()
	w := &waiter{Lease: newLease(h.Ledger), request: h.onA(9000)}
	defer w.Release()
	v, err := beginVisit(t.Context(), h.Path())
	h.want(err, nil)
	h.want(w.join(v), nil)
	p := newPlan(v.entries, "", nil, v.now)

	h.take(h.Ledger, h.onA(9000))
	o, err := w.take(v, p, p.offers[w.id])
	v.end()
	h.want(err, nil)
	expect(t, "granted after it resumed", o.granted, false)
	o, err = w.attempt(t.Context(), nil, true)
	h.want(err, nil)
	expect(t, "granted at its next attempt", o.granted, false)

	v, err = beginVisit(t.Context(), h.Path())
	h.want(err, nil)
	expect(t, "drains kept from before the break", len(v.accounts["b"].Drains), 1)
	v.end()
	h.until(func(s *Survey) bool { return s.Memory["a"].ReservedMiB == 9000 })
}

func TestCallersAreNeverCalledUnderTheLock(t *testing.T) {
	h := newHost(t)
	calls := 0
	checkUnlocked := func() {
		calls++
		file, err := h.SharedFile(accountsName)
		h.want(err, nil)
		defer file.Close()
		expect(t, "unlocked", tryLockFile(file), true)
	}
	h.Used = func(string) (int64, error) { checkUnlocked(); return 0, nil }
	lease, err := h.Acquire(t.Context(), Request{Cards: h.cards, Count: 1}, Wait{Choose: func(uuids []string, _ int) []string {
		checkUnlocked()
		return uuids[1:]
	}})
	h.want(err, nil)
	defer lease.Release()
	expect(t, "cards", lease.Cards(), []string{"b"})
	expect(t, "two readings of two cards, and a choice", calls, 5)
}

func TestDamagedAccountsStartAfresh(t *testing.T) {
	h := newHost(t)
	h.take(h.Ledger, Request{Cards: h.cards[1:]})
	for _, text := range []string{
		"\x00\xff", "null", `{"a": null}`, `{"a": {"drains": [{"mib": -5}]}}`, `{"a": {"holders": {"x": 99999999999}}}`,
		`{"a": {"read_at": "2999-01-01T00:00:00Z", "outside_mib": 16000, "unclaimed_mib": 16000}}`,
	} {
		h.want(os.WriteFile(filepath.Join(h.Folder, accountsName), []byte(text), 0o666), nil)
		h.take(h.Ledger, h.onA(16000)).Release()
		expect(t, "the held card is refused", h.try(h.Ledger, Request{Cards: h.cards[1:], BudgetMiB: 1}) == nil, true)
	}
}

func TestAWaitThatOnlyOtherProgramsCauseEndsWithItsCause(t *testing.T) {
	w := &waiter{start: time.Now(), blocked: residentLimit}
	o := outcome{blocked: true, obstacles: func() string { return "GPU 0 has 14GiB in use outside gpuci" }}
	expect(t, "error", fmt.Sprint(w.giveUp(o)),
		"gave up waiting for a GPU after 5m0s, because other programs leave no room: GPU 0 has 14GiB in use outside gpuci")
	w.Limit = time.Hour
	expect(t, "with a limit of its own", w.giveUp(o), nil)
}
