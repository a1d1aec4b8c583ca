package bandwidth

import (
	"math/big"
	"slices"
	"strings"
	"testing"
)

var h100 = Properties{
	Name: "H100", Multiprocessors: 132, MaxThreads: 1024, L2Bytes: 50 * mib, PeakGBs: MemoryPeak(2_619_000, 5120),
}

func TestTheDefaultPlanFitsTheCard(t *testing.T) {
	for name, c := range map[string]struct {
		card                      Limits
		scratch, chunk, reference int64
	}{
		"H100":        {h100.Limits(), 75 * gib, gib, 4 * gib},
		"B200":        {Limits{L2Bytes: 126 * mib, PeakGBs: 7700}, 170 * gib, gib, 4 * gib},
		"T4":          {Limits{L2Bytes: 4 * mib, PeakGBs: 320}, 14 * gib, 128 * mib, 512 * mib},
		"nearly full": {h100.Limits(), 300 * mib, 300 * mib, 300 * mib},
		"unknown":     {Limits{}, 15 * gib, gib, 4 * gib},
	} {
		plan, err := NewPlan(Selection{}, c.card, c.scratch)
		if err != nil {
			t.Fatal(err)
		}
		if !plan.Sampled || plan.Chunks[0].Size != c.chunk || plan.Reference.Size != c.reference || len(plan.Together) > 8 {
			t.Errorf("%s: chunks of %v, %d together, and the reference %v", name, plan.Chunks[0], len(plan.Together), plan.Reference)
		}
	}
}

func TestPoolsAndTheCasesThatTheyCannotServe(t *testing.T) {
	plan, err := NewPlan(Selection{
		ChunkSize: gib, Tests: []Test{Read}, Kinds: []Kind{Int}, Modes: []Mode{Concurrent, Distributed},
		Pools: Pools.Names, Blocks: 20, ThreadShare: big.NewRat(1, 4),
	}, h100.Limits(), 20*gib)
	if err != nil {
		t.Fatal(err)
	}
	var blocks []int
	for _, c := range plan.Cases {
		if blocks = append(blocks, c.Blocks); c.Threads != 256 {
			t.Errorf("%s has %d threads, want 256", c, c.Threads)
		}
	}
	if want := []int{0, 1, 6, 132, 20 /* distributed: */, 0, 132, 20}; !slices.Equal(blocks, want) {
		t.Errorf("the blocks are %v, want %v", blocks, want)
	}
	if len(plan.Skipped) != 2 || plan.Skipped[1].Pool != SharedBlocks || plan.Skipped[1].Reason != "each of the 20 chunks needs a block, and the pool has 6" {
		t.Errorf("skipped: %+v", plan.Skipped)
	}
}

func TestAPlanThatDoesNotFitNamesItsFlag(t *testing.T) {
	for want, s := range map[string]Selection{
		"--chunk-size: a chunk of 3GiB is larger": {ChunkSize: 3 * gib},
		"--chunk-size: 4KiB makes 524288 chunks":  {ChunkSize: Alignment},
		"--threads: 2048":                         {Threads: 2048},
	} {
		if _, err := NewPlan(s, h100.Limits(), 2*gib); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestChoices(t *testing.T) {
	if got, err := Kinds.Parse([]string{"INT4, int8_t", "char uint64_t"}); err != nil || !slices.Equal(got, []Kind{Int4, Char, Ulong}) {
		t.Errorf("kinds: %v, %v", got, err)
	}
	if got, err := Pools.Parse([]string{"all"}); err != nil || len(got) != 4 || slices.Contains(got, CustomBlocks) {
		t.Errorf("all pools: %v, %v", got, err)
	}
	if got, err := Tests.Parse([]string{"none"}); err != nil || got != nil {
		t.Errorf("no tests: %v, %v", got, err)
	}
	for _, bad := range []string{"", "none read", "raed", "driver-copy"} {
		if got, err := Tests.Parse([]string{bad}); err == nil {
			t.Errorf("%q gave %v", bad, got)
		}
	}
}
