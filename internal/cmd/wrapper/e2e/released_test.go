package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// releasedVariable names the first release's wrapper, which `.ci/run released` builds. Without it
// today's wrapper plays both parts.
const releasedVariable = "GPUCI_RELEASED_WRAPPER"

func (r *rig) released() string { return cmp.Or(os.Getenv(releasedVariable), r.wrapper) }

func runBy(wrapper string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Path = wrapper
	return cmd
}

// bothWays runs a test with the released wrapper as the first of two, and then as the second.
func bothWays(t *testing.T, body func(r *rig, first, second string), settings ...testenv.Setting) {
	t.Run("released first", func(t *testing.T) {
		r := newRig(t, settings...)
		body(r, r.released(), r.wrapper)
	})
	t.Run("released second", func(t *testing.T) {
		r := newRig(t, settings...)
		body(r, r.wrapper, r.released())
	})
}

func (r *rig) holdBy(wrapper, name, flags string) *testenv.Process {
	r.t.Helper()
	p := r.Start(runBy(wrapper, r.wrap(name, flags, "context print=holding wait")))
	p.Expect("holding")
	r.equal("its entry has a version", r.entry(name).Version > 0, wrapper == r.wrapper)
	return p
}

func TestTheReleasedWrapperAndThisOneRespectEachOthersBudgets(t *testing.T) {
	bothWays(t, func(r *rig, first, second string) {
		holder := r.holdBy(first, "holder", "--memory 9GiB")
		r.Run(runBy(second, r.wrap("small", "--memory 6GiB", "alloc=5GiB"))).Want(0)
		// Each waiter relies on the one before it, of the other release, to wake it.
		large := r.queue("large", runBy(second, r.wrap("large", "--memory 9GiB", "alloc=8GiB")))
		whole := r.queue("whole", runBy(first, r.wrap("whole", "", "alloc=15GiB")))
		last := r.queue("last", runBy(second, r.wrap("last", "--memory 1GiB", "context")))
		holder.Kill()
		for _, p := range []*testenv.Process{large, whole, last} {
			p.Wait().Want(0)
		}
		r.equal("order", r.order(), []string{"holder", "small", "large", "whole", "last"})
		r.together("holder", "small")
		r.apart("holder", "large")
		r.equal("neighbours", len(r.Record().Neighbours("whole")), 0)
	}, oneCard)
}

func TestTheReleasedWrapperAndThisOneNestInEachOther(t *testing.T) {
	bothWays(t, func(r *rig, first, second string) {
		outer := r.holdBy(first, "outer", "--memory 9GiB")
		r.Run(with(runBy(second, r.wrap("inner", "--max-wait 1m", "alloc=1GiB")), "GPUCI_LEASE="+r.entry("outer").ID)).Want(0)
		finish(outer)
		r.together("outer", "inner")
	}, oneCard)
}

func TestTheReleasedWrapperRespectsABudgetForEachCard(t *testing.T) {
	r := newRig(t)
	holder := r.Start(r.wrap("holder", "--card-memory 9GiB,256MiB --gpus 2", "context print=holding wait"))
	holder.Expect("holding")
	r.equal("budgets", r.entry("holder").BudgetsMiB, []int64{9216, 256})
	both := r.queue("both", runBy(r.released(), r.wrap("both", "--memory 9GiB --gpus 2", "alloc-each=8GiB")))
	finish(holder)
	both.Wait().Want(0)
	r.apart("holder", "both")
}

func TestASoakWithTheReleasedWrapper(t *testing.T) {
	s := newSoak(newRig(t, testenv.Cards(fmt.Sprint(soakCards, "x16GiB"))), 0)
	s.other = s.released()
	s.run(min(soakRound, *soakTests))
}
