package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

var (
	soakTests = flag.Int("soak", 100, "how many tests TestSoak runs")
	soakSeed  = flag.Uint64("soak-seed", 1, "the seed of TestSoak")
)

// TestSoak runs tests that fill their budgets, with no retry to hide a mistake, and kills a fifth of
// the wrappers at random moments: starting, waiting, writing or running.
func TestSoak(t *testing.T) {
	const atOnce = 24
	r := newRig(t, testenv.Cards("2x16GiB", "8GiB"))
	random := rand.New(rand.NewPCG(*soakSeed, 0))
	var running []*testenv.Process
	doomed, killed := map[*testenv.Process]bool{}, 0
	reap := func(p *testenv.Process) {
		if result := p.Wait(); doomed[p] && result.Signal == syscall.SIGKILL {
			killed++
		} else {
			result.Want(0)
		}
	}
	for i := range *soakTests {
		cards, mib := 1+random.IntN(5)/4, 256+2*random.IntN(3000)
		name, flags := fmt.Sprint("shared", i), fmt.Sprintf("--memory %dMiB", mib)
		if random.IntN(8) == 0 {
			name, flags, mib = fmt.Sprint("whole", i), "--group exclusive", 8000
		}
		hold := random.IntN(60)
		p := r.Start(r.wrap(name, fmt.Sprintf("%s --gpus %d --seconds 0.%03d --no-retry", flags, cards, hold),
			fmt.Sprintf("alloc-each=%dMiB hold=%dms", mib-128, hold)))
		if doomed[p] = random.IntN(5) == 0; doomed[p] {
			time.AfterFunc(time.Millisecond<<random.IntN(9)*time.Duration(100+random.IntN(100))/100, func() { _ = p.Cmd.Process.Kill() })
		}
		if running = append(running, p); len(running) == atOnce {
			reap(running[0])
			running = running[1:]
		}
	}
	for _, p := range running {
		reap(p)
	}

	r.Run(r.wrap("whole at the end", "", "alloc-each=7GiB")).Want(0)
	seen := r.Record()
	r.equal("refused allocations", len(seen.OOMs()), 0)
	for _, holding := range seen.Holdings {
		if strings.HasPrefix(holding.Test, "whole") {
			r.equal("neighbours of "+holding.Test, len(seen.Neighbours(holding.Test)), 0)
		}
	}
	r.equal("entries left", len(r.entries()), 0)
	if seen.MostAtOnce() < 2 || killed == 0 {
		t.Errorf("the soak was too gentle to show anything: at most %d on a card, %d killed", seen.MostAtOnce(), killed)
	}
	t.Logf("simulated cards: %d tests, %d killed, at most %d on a card", *soakTests, killed, seen.MostAtOnce())
}
