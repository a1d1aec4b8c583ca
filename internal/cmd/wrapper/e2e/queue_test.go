package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestBudgetsDecideWhoShares(t *testing.T) {
	r := newRig(t, oneCard)
	a, b := r.hold("a", "--memory 7GiB", "alloc=6GiB"), r.hold("b", "--memory 7GiB", "context")
	r.Run(r.wrap("cpu", "--group cpu", "print=done")).Want(0)
	c := r.queue("c", r.wrap("c", "--memory 7GiB", "alloc=6GiB"))
	finish(a)
	c.Wait().Want(0)
	finish(b)
	r.together("a", "b")
	r.together("b", "c")
	r.apart("a", "c")
}

func TestAnExclusiveTestIsNotStarved(t *testing.T) {
	r := newRig(t, oneCard)
	first := r.hold("first", "--memory 1GiB", "context")
	waiters := []*testenv.Process{r.queue("whole", r.wrap("whole", "--group exclusive", "alloc=15GiB"))}
	for i := range 3 {
		name := fmt.Sprint("small", i)
		waiters = append(waiters, r.queue(name, r.wrap(name, "--memory 1GiB", "context")))
	}
	finish(first)
	for _, p := range waiters {
		p.Wait().Want(0)
	}
	r.equal("the first two", r.order()[:2], []string{"first", "whole"})
	r.equal("neighbours", len(r.Record().Neighbours("whole")), 0)
}

func TestSeveralCardsComeAtOnceAndAreKeptForTheWaiter(t *testing.T) {
	r := newRig(t)
	first := r.hold("first", "--gpus 1", "context")
	pair := r.queue("pair", r.wrap("pair", "--gpus 2", "alloc-each=1GiB"))
	small := r.queue("small", r.wrap("small", "--memory 1GiB", "context")) // although a card is idle
	finish(first)
	pair.Wait().Want(0)
	small.Wait().Want(0)
	r.equal("order", r.order(), []string{"first", "pair", "small"})
	r.equal("cards", r.Record().Cards("pair"), []int{0, 1})
}

func TestASmallTestIsBackfilledIntoSpareMemory(t *testing.T) {
	r := newRig(t, oneCard)
	first := r.hold("first", "--memory 8GiB", "context")
	large := r.queue("large", r.wrap("large", "--memory 10GiB", "alloc=9GiB"))
	small := r.hold("small", "--memory 4GiB", "alloc=3GiB")
	greedy := r.queue("greedy", r.wrap("greedy", "--memory 3GiB", "context")) // It fits now, but not beside large.
	finish(first)
	large.Wait().Want(0)
	greedy.Wait().Want(0)
	finish(small)
	r.equal("order", r.order(), []string{"first", "small", "large", "greedy"})
	r.together("small", "large")
}

func TestAShortTestIsBackfilledIntoSpareTime(t *testing.T) {
	r := newRig(t, oneCard)
	first := r.hold("first", "--memory 1GiB --seconds 1000", "context")
	whole := r.queue("whole", r.wrap("whole", "--group exclusive", "context"))
	long := r.queue("long", r.wrap("long", "--memory 1GiB --seconds 900", "context"))
	r.Run(r.wrap("short", "--memory 1GiB --seconds 1", "context")).Want(0)
	finish(first)
	whole.Wait().Want(0)
	long.Wait().Want(0)
	r.equal("order", r.order(), []string{"first", "short", "whole", "long"})
}

func TestAStrangerMakesATestWait(t *testing.T) {
	for name, driver := range testenv.Drivers {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, oneCard, driver)
			neighbour := r.hold("neighbour", "--memory 1GiB", "context")
			stranger := r.Hold("stranger", "alloc=10GiB")
			test := r.queue("test", r.wrap("test", "--memory 8GiB", "alloc=7GiB"))
			finish(stranger)
			test.Wait().Want(0)
			finish(neighbour)
			r.apart("stranger", "test")
		})
	}
}

func TestAStrangerCannotHideInAnUnusedBudget(t *testing.T) {
	r := newRig(t, oneCard)
	growing := r.Start(r.wrap("growing", "--memory 8GiB", "context wait alloc=7GiB"))
	r.published("growing", 128)
	stranger := r.Hold("stranger", "alloc=4GiB")
	test := r.queue("test", r.wrap("test", "--memory 7GiB", "alloc=6GiB"))
	finish(growing)
	test.Wait().Want(0)
	finish(stranger)
	r.apart("growing", "test")
}

func TestMemoryThatIsFreedLateMakesATestWait(t *testing.T) {
	r := newRig(t, oneCard)
	neighbour := r.hold("neighbour", "--memory 1GiB", "context")
	r.SetFaults(testenv.NeverFree)
	r.Run(r.wrap("first", "--memory 11GiB", "alloc=10GiB")).Want(0)
	second := r.queue("second", r.wrap("second", "--memory 11GiB", "alloc=10GiB"))
	r.SetFaults()
	second.Wait().Want(0)
	finish(neighbour)
	r.apart("first", "second")
}

func TestASmallResidentDoesNotBlockExclusiveTests(t *testing.T) {
	r := newRig(t, oneCard)
	display := r.Hold("display", "alloc=300MiB")
	r.Run(r.wrap("first", "", "alloc=1GiB")).Want(0)
	r.Run(r.wrap("second", "--max-wait 0", "alloc=1GiB")).Want(0) // It is known to be a resident by now.
	finish(display)
	r.together("display", "second")
}

func TestAWaiterBehindALargeResidentLetsOthersPass(t *testing.T) {
	r := newRig(t, oneCard)
	stranger := r.Hold("stranger", "alloc=8GiB")
	whole := r.queue("whole", r.wrap("whole", "", "alloc=15GiB"))
	r.Run(r.wrap("small", "--memory 1GiB", "context")).Want(0)
	r.Run(with(r.wrap("tolerant", "", "context"), "GPUCI_RESIDENT_MEMORY=9GiB")).Want(0)
	finish(stranger)
	whole.Wait().Want(0)
	r.apart("stranger", "whole")
}

func TestMaxWaitSaysWhomItWaitedFor(t *testing.T) {
	r := newRig(t, oneCard)
	holder := r.hold("holder", "--memory 2GiB", "context")
	r.published("holder", 128)
	stranger := r.Hold("stranger", "alloc=1GiB")
	ahead := r.queue("ahead", r.wrap("ahead", "", "context"))
	result := r.Run(r.wrap("t", "--max-wait 50ms", "context")).Want(125)
	r.says(result.Stderr, "gave up waiting for a GPU after 50ms", "GPU 0 is held by holder (2GiB)", "1152MiB in use outside gpuci", "ahead in the queue: ahead")
	finish(holder, stranger)
	ahead.Wait().Want(0)
}

func TestALongWaitSaysWhomItIsFor(t *testing.T) {
	r := newRig(t, oneCard)
	holder := r.hold("holder", "", "context")
	waiter := r.Start(r.wrap("waiter", "", "context"))
	waiter.Expect("GPU 0 is held by holder (exclusive)")
	finish(holder)
	r.equal("output", waiter.Wait().Want(0).Stdout, "")
	r.apart("holder", "waiter")
}

func TestAWrapperInsideAWrappedTest(t *testing.T) {
	for name, script := range map[string]string{
		"whole":         `"$WRAPPER" --name inner -- "$WORKLOAD" alloc=1GiB`,
		"above budget":  `"$WRAPPER" --name inner --memory 12GiB -- "$WORKLOAD" alloc=1GiB`,
		"twice nested":  `"$WRAPPER" -- "$WRAPPER" --name inner -- "$WORKLOAD" alloc=1GiB`,
		"own variables": `unset GPUCI_LEASE GPUCI_TEST_NAME CUDA_VISIBLE_DEVICES; "$WRAPPER" --name inner -- "$WORKLOAD" alloc=1GiB`,
	} {
		for group, flags := range map[string]string{"shared": "--memory 9GiB", "exclusive": "--gpus 1"} {
			t.Run(name+" in "+group, func(t *testing.T) {
				r := newRig(t)
				// The outer test holds memory of its own, and somebody waits for its card.
				outer := r.Start(r.shell("outer", flags, `"$WORKLOAD" alloc=4GiB print=ready wait="$DIR/done" & read _; `+script+` && touch "$DIR/done"; wait`))
				outer.Expect("ready")
				waiter := r.queue("waiter", r.wrap("waiter", "", "alloc-each=15GiB"))
				finish(outer)
				waiter.Wait().Want(0)
				r.together("outer", "inner")
				r.apart("inner", "waiter")
			})
		}
	}
}

func TestNestedTestsDivideTheOuterLease(t *testing.T) {
	for name, between := range map[string]bool{"directly": false, "through a whole lease": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, oneCard)
			outer := r.hold("outer", "--memory 4GiB", "print=started")
			inside := "GPUCI_LEASE=" + r.entry("outer").ID
			if between {
				middle := r.Start(with(r.wrap("middle", "", "print=holding wait"), inside))
				middle.Expect("holding")
				defer finish(middle)
				inside = "GPUCI_LEASE=" + r.entry("middle").ID
			}
			a := r.Start(with(r.wrap("a", "--memory 3GiB", "context print=holding wait"), inside))
			a.Expect("holding")
			b := r.queue("b", with(r.wrap("b", "--memory 3GiB", "context"), inside))
			finish(a)
			b.Wait().Want(0)
			finish(outer)
			r.apart("a", "b")
		})
	}
}

func TestAnExclusiveTestWaitsForSmallMemoryThatIsFreedLate(t *testing.T) {
	r := newRig(t, oneCard)
	r.SetFaults(testenv.LateFree(2500 * time.Millisecond)) // Longer than a resident takes to settle.
	neighbour := r.hold("neighbour", "--memory 768MiB", "alloc=512MiB")
	r.Run(r.wrap("small", "--memory 768MiB", "alloc=512MiB")).Want(0)
	finish(neighbour)
	r.Run(r.wrap("whole", "--group exclusive --no-retry", "alloc=15GiB")).Want(0)
	r.apart("neighbour", "whole")
}

func TestLateMemoryDoesNotHideBehindATestThatHasNotAllocatedYet(t *testing.T) {
	for _, driver := range []testenv.Setting{testenv.LocalPIDs, testenv.ZeroMemory} {
		t.Run(string(driver), func(t *testing.T) {
			r := newRig(t, oneCard, driver)
			onCPU := r.hold("on the cpu", "--memory 8GiB", "print=started")
			r.SetFaults(testenv.LateFree(time.Second))
			r.Run(r.wrap("ended", "--memory 7GiB", "alloc=6GiB")).Want(0)
			r.Run(r.wrap("next", "--memory 7GiB", "alloc=6GiB")).Want(0)
			finish(onCPU)
			r.apart("ended", "next")
		})
	}
}

func TestAJobWithAnotherMaskUsesItsIdleCard(t *testing.T) {
	r := newRig(t)
	stranger := r.Hold("stranger", "alloc=14GiB")
	both := r.queue("both", r.wrap("both", "--memory 12GiB --gpus 2", "context"))
	r.Run(with(r.wrap("one", "--memory 8GiB", "context"), "CUDA_VISIBLE_DEVICES=1")).Want(0)
	finish(stranger)
	both.Wait().Want(0)
}

func TestWrappersSpreadOverTheCards(t *testing.T) {
	r := newRig(t, testenv.Cards("4x16GiB"))
	var started []*testenv.Process
	for i := range 4 {
		started = append(started, r.Start(r.wrap(fmt.Sprint("t", i), "--memory 2GiB", "alloc=1GiB meet=4:"+r.path("all"))))
	}
	for _, p := range started {
		p.Wait().Want(0)
	}
	r.equal("the most on one card", r.Record().MostAtOnce(), 1)
}

func TestSuspendedJobsKeepOnlyWhatTheyHold(t *testing.T) {
	r := newRig(t)
	holder := r.hold("holder", "--memory 1GiB", "context")
	poller := r.queue("poller", r.wrap("poller", "", "context"))
	awake := r.queue("awake", r.wrap("awake", "", "context"))
	small := r.queue("small", r.wrap("small", "--memory 1GiB", "context"))
	holder.Signal(syscall.SIGSTOP)
	poller.Signal(syscall.SIGSTOP)
	small.Wait().Want(0)
	r.says(r.Run(r.Command(r.wrapper, "--status")).Want(0).Stdout, ", suspended")
	holder.Signal(syscall.SIGCONT)
	finish(holder)
	awake.Wait().Want(0)
	poller.Signal(syscall.SIGCONT)
	poller.Wait().Want(0)
	r.equal("order", r.order(), []string{"holder", "small", "awake", "poller"})
}

func TestAWaiterGoesOnWithoutALostCard(t *testing.T) {
	r := newRig(t)
	holder := r.Start(with(r.wrap("holder", "", "context print=holding wait"), "CUDA_VISIBLE_DEVICES=1"))
	holder.Expect("holding")
	both := r.queue("both", r.wrap("both", "--gpus 2", "context"))
	either := r.queue("either", r.wrap("either", "--memory 1GiB", "context"))
	r.SetFaults(testenv.Lost(0))
	both.Wait().Want(125)
	finish(holder)
	either.Wait().Want(0)
	r.equal("cards", r.Record().Cards("either"), []int{1})
}
