package sample

import (
	"slices"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/size"
)

// fakeCard is set by hand, and counts the readings of its memory.
type fakeCard struct {
	Source
	usedMiB  int64
	readings int
}

func (c *fakeCard) Memory() (gpu.Memory, error) {
	c.readings++
	return gpu.Memory{Capacity: 16 * size.GiB, Used: c.usedMiB * size.MiB}, nil
}

// readerOf stands for one process. The test calls poll itself, in place of the reader's loop.
func readerOf(card Source, file File) (*reader, *gauge) {
	g := &gauge{session: &Session{meter: new(Meter)}, card: card, tally: newTally(16000, 0)}
	r := newReader(g.session.meter, g, file, pace{})
	r.add(g)
	return r, g
}

func TestOneReaderPollsAndIsReplacedWhenItStops(t *testing.T) {
	card, file := new(fakeCard), new(privateFile)
	first, _ := readerOf(card, file)
	second, seen := readerOf(card, file)
	third, _ := readerOf(card, file)
	for _, card.usedMiB = range []int64{100, 6000, 100} {
		first.poll(false)
	}
	second.poll(false)
	third.poll(false)
	if card.readings != 3 || !slices.Equal(seen.trace, []int64{0, 100, 6000, 100}) {
		t.Errorf("%d readings of the driver, and a follower saw %v", card.readings, seen.trace)
	}

	second.heard = second.heard.Add(-2 * leaderTimeout) // The first is suspended.
	if _, leads := second.poll(false); !leads {
		t.Error("nobody took over from a silent leader")
	}
	if _, leads := first.poll(false); leads {
		t.Error("the old leader did not give way when it came back")
	}
	second.stop()
	if _, leads := third.poll(false); !leads {
		t.Error("nobody took over at once from a leader that resigned")
	}
}

func TestATimeWithoutReadingsMakesARunCoarse(t *testing.T) {
	r, g := readerOf(new(fakeCard), new(privateFile))
	r.heard = r.heard.Add(-2 * longestGap)
	if r.poll(false); !g.gap {
		t.Error("the gap went unnoticed")
	}
}

func TestADamagedFileCountsAsEmpty(t *testing.T) {
	file := new(privateFile)
	(&memoryLog{leader: 1, heartbeat: 1, changes: 1, usedMiB: []int64{5}}).write(file)
	whole := make([]byte, 100)
	length, _ := file.ReadAt(whole, 0)
	for at := range length {
		flipped := slices.Clone(whole[:length])
		flipped[at] ^= 0x80
		for _, damaged := range [][]byte{flipped, whole[:at]} {
			_, _ = file.WriteAt(damaged, 0)
			if log := readMemoryLog(file); log.leader != 0 {
				t.Fatalf("damage at byte %d gave %+v", at, log)
			}
		}
	}
}

// In simulated time, 24 processes that can share no list each want one all the time.
func TestListsTakeUnderATwentiethOfTheTimeAndEverybodyGetsTurns(t *testing.T) {
	for _, cost := range []time.Duration{5 * time.Millisecond, 30 * time.Millisecond} {
		p, start := pace{new(privateFile)}, time.Unix(1e9, 0)
		length := 4000 * cost
		served, turns := slices.Repeat([]time.Time{start}, 24), make([]int, 24)
		var held time.Duration
		for now := start; now.Sub(start) < length; now = now.Add(followPause) {
			for i := range served {
				if charged, ok := p.take(now, now.Sub(served[i])); ok {
					p.settle(now, charged, cost, 1)
					served[i], turns[i], held = now, turns[i]+1, held+cost
				}
			}
		}
		if held > length/25 || held < length/50 || slices.Min(turns) < 3 {
			t.Errorf("lists of %v held the lock for %v of %v, in these turns: %v", cost, held, length, turns)
		}
	}
}

func TestAClockThatIsSetBackDoesNotStopTheLists(t *testing.T) {
	p, now := pace{new(privateFile)}, time.Now()
	p.take(now, 0)
	if _, ok := p.take(now.Add(-time.Hour), 0); !ok {
		t.Error("no list for an hour")
	}
}

func TestATimingThatWaitedForTheCPUDoesNotStopTheLists(t *testing.T) {
	p, now := pace{new(privateFile)}, time.Now()
	for _, took := range []time.Duration{time.Millisecond / 10, time.Second, time.Second, time.Second, time.Second} {
		charged, ok := p.take(now, 0)
		if !ok {
			t.Fatalf("the debt is %v", p.read(now).debt)
		}
		p.settle(now, charged, took, 1)
	}
}
