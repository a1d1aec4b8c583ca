package sample

import (
	"testing"

	"github.com/gpuci/gpuci/internal/testrun/record"
)

func TestADesktopMayMoveALittleDuringAMeasurement(t *testing.T) {
	const unmeasured = -1
	for name, c := range map[string]struct {
		desktop bool
		used    []int64
		want    int64
	}{
		"still":             {true, []int64{1200, 3200, 1200}, 2000},
		"it grew":           {true, []int64{1200, 3300, 1300}, 2100},
		"it shrank":         {true, []int64{1200, 3100, 1100}, 2000},
		"a game was closed": {true, []int64{1200, 2600, 600}, unmeasured},
		"no desktop":        {false, []int64{1200, 3100, 1100}, unmeasured},
	} {
		seen := newTally(8192, c.used[0])
		seen.desktop = c.desktop
		for _, used := range c.used {
			seen.addMemory(used)
		}
		card := record.Card{PeakMiB: new(int64(unmeasured))}
		if deviceObstacle([]tally{seen}, true, false) == nil {
			seen.describe(&card, record.ByDevice)
		}
		if *card.PeakMiB != c.want {
			t.Errorf("%s: the peak is %d MiB, want %d", name, *card.PeakMiB, c.want)
		}
	}
}
