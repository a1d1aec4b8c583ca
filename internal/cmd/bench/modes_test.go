package bench

import (
	"testing"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// A kernel that missed an element, or a wrong split of the blocks, would be found corrupt.
func TestEveryCombinationOfO2Runs(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	card := m.report(exit.OK, "--links none -l 1 -a 0:8KiB 8KiB:20KiB 1MiB:4KiB -p 2 -j 96 -g 5 -s 2 "+
		"-t read write copy rread rwrite rcopy -m seq con dis -b auto sb mb ab cb -k char int ulong int4").Cards[0]
	// Each test and kind has 5 pools of 3 sequential and 1+3 concurrent figures, and 4 that distribute.
	if want := 6 * 4 * (5*7 + 4); len(card.Measurements) != want || len(card.Skipped) != 6*4 {
		t.Errorf("%d figures, want %d; %d cases were skipped", len(card.Measurements), want, len(card.Skipped))
	}
	blocks := map[bandwidth.Pool]int{"sb": 1, "mb": card.Multiprocessors / 3, "ab": card.Multiprocessors, "cb": 5}
	for _, got := range card.Measurements {
		if got.Threads != 96 || (got.Pool != bandwidth.AutoBlocks && got.Blocks != blocks[got.Pool]) {
			t.Errorf("%s was launched as %dx%d", got, got.Blocks, got.Threads)
		}
	}
	m.wantReleased()
}

// On one stream the chunks take turns, so each has the whole rate, and their sum is 4 times too high.
func TestTheConcurrentTotalIsNotASumOfChunks(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	all := m.report(exit.OK, "--links none -t read -m con -s 1 -n 2 -a 0:2MiB 2MiB:2MiB 4MiB:2MiB 6MiB:2MiB").Cards[0].Measurements
	if len(all) != 10 {
		t.Fatalf("the figures are %v", all)
	}
	for _, got := range all {
		if got.Chunks == 1 {
			wantNear(t, got, got.Rate.Median, 0.93*10.24)
		} else if got.Size != 8*mib || !got.Has(bandwidth.HostClock) || got.Rate.Median > 0.93*10.24 || got.Verdict != "" {
			t.Errorf("the total is %+v", *got)
		}
	}
}

func TestTuningPicksAShapeThatFillsTheCard(t *testing.T) {
	card := newMachine(t, "32MiB"+small).report(exit.OK, "--links none -t none").Cards[0]
	for _, reference := range card.Reference[:3] {
		var fastest, chosen bandwidth.Trial
		for _, trial := range card.Tuning {
			if trial.Test == reference.Test && trial.GBs > fastest.GBs {
				fastest = trial
			}
			if trial.Test == reference.Test && trial.Chosen {
				chosen = trial
			}
		}
		if chosen.GBs < 0.99*fastest.GBs || reference.Kernel != chosen.Kernel || reference.Threads != chosen.Threads {
			t.Errorf("%s ran %s; %+v was chosen, and %+v was the fastest", reference, reference.Kernel, chosen, fastest)
		}
	}
}

func TestAChunkBeyondTheFreeMemoryIsBadUsage(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	testenv.WantText(t, m.run(exit.Usage, "-a 0:1MiB 30MiB:1MiB").Stderr, `GPU 0`, `chunk "30MiB:1MiB" is out of bounds`)
	m.wantReleased()
}
