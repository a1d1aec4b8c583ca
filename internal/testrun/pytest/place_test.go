package pytest

import (
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

// idleCrew has cards of 16,000 MiB, and an idle worker with a context of 1,000 MiB for each home card.
func idleCrew(cards int, homes ...int) *crew {
	c := &crew{changed: make(chan struct{}), limit: len(homes), useful: len(homes), startupTime: time.Hour}
	for range cards {
		c.cards, c.room = append(c.cards, &gpu.Device{Card: inventory.Card{CapacityMiB: 16000}}), append(c.room, 16000)
	}
	c.workers = []*worker{newWorker(controllerNumber, nil, cards)}
	for number, home := range homes {
		w := newWorker(number, nil, cards)
		for position := range cards {
			w.order = append(w.order, (home+position)%cards)
		}
		w.state, w.resting[home] = idle, 1000
		c.workers = append(c.workers, w)
	}
	return c
}

// ask places a demand that is the only one waiting, and for which the engine has planned the first card.
func (c *crew) ask(d demand) *worker {
	d.since, d.uses = time.Now(), func(string) bool { return false }
	for card := range c.cards {
		d.order = append(d.order, card)
	}
	c.waiting = []*demand{&d}
	return c.place(&d)
}

func TestABatchGoesToTheCardThatHasRoom(t *testing.T) {
	c := idleCrew(2, 0, 0, 1)
	first, second := c.ask(demand{mib: []int64{9000}}), c.ask(demand{mib: []int64{9000}})
	if first.order[0] != 0 || second.order[0] != 1 {
		t.Errorf("they went to cards %d and %d", first.order[0], second.order[0])
	}
	if c.ask(demand{mib: []int64{9000}}) != nil || c.count(retiring) > 0 {
		t.Error("a third did not simply wait")
	}
}

func TestOnlyAsManyIdleWorkersLeaveAsMust(t *testing.T) {
	c := idleCrew(1, 0, 0, 0, 0)
	if c.ask(demand{mib: []int64{14500}}) != nil || c.count(retiring) != 2 {
		t.Errorf("%d workers retire, want 2, and the batch to wait for that", c.count(retiring))
	}
	c = idleCrew(2, 0, 0, 1)
	c.workers[3].resting[0] = 300
	if c.ask(demand{mib: []int64{0, 0}, whole: 2, evicts: true}) != nil || c.count(retiring) != 2 {
		t.Errorf("%d workers retire for an exclusive test, want 2", c.count(retiring))
	}
}

func TestAWorkerThatWillBeNeededIsNotDismissedForAShortWait(t *testing.T) {
	for useful, want := range map[int]int{3: 0, 2: 1} {
		c := idleCrew(1, 0, 0, 0)
		c.useful = useful
		c.ask(demand{mib: []int64{8000}})
		if c.ask(demand{mib: []int64{7500}}) != nil || c.count(retiring) != want {
			t.Errorf("with work for %d workers, %d retire; want %d", useful, c.count(retiring), want)
		}
	}
}

func TestAFixtureThatTheBatchDoesNotUseAddsToItsBudget(t *testing.T) {
	c := idleCrew(1, 0)
	w := c.workers[1]
	w.resting[0], w.fixtures["model"] = 7000, memory{6000}
	if c.ask(demand{mib: []int64{2000}}) != w || w.holds(0) != 8000 {
		t.Errorf("the worker holds %d MiB, want 8000", w.holds(0))
	}
}

func TestWorkersTakeTheirHostMemoryFromAnIntegratedCard(t *testing.T) {
	c := idleCrew(1, 0, 0, 0)
	c.cards[0].Integrated, c.startup, c.startupHostMiB = true, &demand{order: []int{0}}, 3000
	for _, w := range c.staff() {
		c.noteHostMemory(w, 3000)
	}
	if c.ask(demand{mib: []int64{4000}}) == nil || c.hasRoomToStart() {
		t.Error("want room for a batch of 4000 MiB, and then none for another worker")
	}
	c.giveBack(c.staff()[0], true)
	if c.ask(demand{mib: []int64{7000}}) != nil || c.count(retiring) != 1 {
		t.Errorf("%d workers retire for a batch of 7000 MiB, want 1", c.count(retiring))
	}
}
