package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

var (
	soakTests = flag.Int("soak", 120, "how many tests TestSoak runs")
	soakSeed  = flag.Uint64("soak-seed", 1, "the seed of TestSoak")
)

const (
	soakCards = 6
	// soakRound is how many tests run on one machine. A card that is lost stays lost.
	soakRound  = 1000
	soakAtOnce = 32
)

// TestSoak runs tests that fill their budgets on a driver with realistic delays. Each has a random
// mask. Wrappers are killed and suspended at random moments, and half way a card falls off the bus.
func TestSoak(t *testing.T) {
	t.Parallel()
	for first := 0; first < *soakTests; first += soakRound {
		t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
			machine := testenv.NewMachine(t, testenv.Cards(fmt.Sprint(soakCards, "x16GiB")), testenv.Realistic)
			s := newSoak(&rig{Machine: machine, t: t, wrapper: testenv.Tool(t, "wrapper")}, uint64(first))
			s.loseCard = true
			s.run(min(soakRound, *soakTests-first))
			if s.killed == 0 || s.suspended == 0 {
				t.Errorf("the soak was too gentle to show anything: %d killed, %d suspended", s.killed, s.suspended)
			}
		})
	}
}

// soak is a stream of random tests on one machine.
type soak struct {
	*rig
	random   *rand.Rand
	loseCard bool
	// other, if set, is a second wrapper that runs half of the tests. None is then suspended.
	other string

	lost    int // the card that is gone, or -1
	running []*soakTest

	passed, killed, suspended, withoutCards int
	longest                                 time.Duration
}

type soakTest struct {
	*testenv.Process
	mask   []int
	gpus   int
	start  time.Time
	doomed bool
}

func newSoak(r *rig, round uint64) *soak {
	return &soak{rig: r, random: rand.New(rand.NewPCG(*soakSeed, round)), lost: -1}
}

func (s *soak) run(tests int) {
	began := time.Now()
	for i := range tests {
		if s.loseCard && i == tests/2 {
			s.lost = s.random.IntN(soakCards)
			s.SetFaults(testenv.Lost(s.lost))
		}
		s.running = append(s.running, s.start(i))
		s.reapDownTo(soakAtOnce - 1)
	}
	s.reapDownTo(0)

	seen := s.Record()
	s.equal("refused allocations", seen.OOMs(), []testenv.Event{})
	for _, holding := range seen.Holdings {
		if strings.HasPrefix(holding.Test, "whole") {
			s.equal("neighbours of "+holding.Test, seen.Neighbours(holding.Test), []string(nil))
		}
	}
	s.equal("entries left", len(s.entries()), 0)
	if seen.MostAtOnce() < 2 {
		s.t.Error("no two tests shared a card")
	}
	s.t.Logf("simulated cards: %d tests in %v; %d passed, %d killed, %d left with too few cards; %d suspended; the longest took %v",
		tests, time.Since(began).Round(time.Second), s.passed, s.killed, s.withoutCards, s.suspended, s.longest.Round(time.Second))
}

func (s *soak) start(i int) *soakTest {
	test := &soakTest{mask: s.random.Perm(soakCards)[:1+s.random.IntN(soakCards)], start: time.Now()}
	test.gpus = min(len(test.mask), 1+s.random.IntN(8)/7)
	test.Process = s.Start(s.command(i, test))
	process := test.Cmd.Process
	// The moment may fall while it starts, waits, holds the ledger's lock or runs.
	moment := time.Millisecond << s.random.IntN(10) * time.Duration(100+s.random.IntN(100)) / 100
	switch fate := s.random.IntN(20); {
	case fate < 2:
		test.doomed = true
		time.AfterFunc(moment, func() { _ = process.Kill() })
	case fate == 2 && s.other == "":
		s.suspended++
		pause := 250 * time.Millisecond << s.random.IntN(5)
		time.AfterFunc(moment, func() {
			_ = process.Signal(syscall.SIGSTOP)
			time.Sleep(pause)
			_ = process.Signal(syscall.SIGCONT)
		})
	}
	return test
}

func (s *soak) command(i int, test *soakTest) *exec.Cmd {
	mib, hold := 256+2*s.random.IntN(2500), s.random.IntN(60)
	name, flags := fmt.Sprint("shared", i), fmt.Sprintf("--memory %dMiB", mib)
	if s.random.IntN(16) == 0 {
		name, flags, mib = fmt.Sprint("whole", i), "--group exclusive", 16000
	}
	var mask []string
	for _, card := range test.mask {
		mask = append(mask, strconv.Itoa(card))
	}
	cmd := s.wrap(name, fmt.Sprintf("%s --gpus %d --seconds 0.%03d", flags, test.gpus, 400+hold), fmt.Sprintf("alloc-each=%dMiB hold=%dms", mib-128, hold))
	if s.other != "" && s.random.IntN(2) == 0 {
		cmd.Path = s.other
	}
	return with(cmd, "CUDA_DEVICE_ORDER=PCI_BUS_ID", "CUDA_VISIBLE_DEVICES="+strings.Join(mask, ","))
}

// reapDownTo judges the tests as they end. One that takes longer than Patience is a stall.
func (s *soak) reapDownTo(most int) {
	for ; len(s.running) > most; time.Sleep(2 * time.Millisecond) {
		s.running = slices.DeleteFunc(s.running, func(test *soakTest) bool {
			ended := test.Ended()
			if s.longest = max(s.longest, time.Since(test.start)); s.longest > testenv.Patience {
				s.t.Fatalf("%s has stalled:\n%s", test.Cmd, test.Output())
			}
			if ended {
				s.judge(test)
			}
			return ended
		})
	}
}

func (s *soak) judge(test *soakTest) {
	switch result := test.Wait(); {
	case result.Status == 0:
		s.passed++
	case test.doomed && result.Signal == syscall.SIGKILL:
		s.killed++
	case result.Status == 125 && len(test.mask) == test.gpus && slices.Contains(test.mask, s.lost):
		s.withoutCards++
	default:
		s.t.Errorf("a false failure, with the mask %v and card %d lost: %s", test.mask, s.lost, result)
	}
}
