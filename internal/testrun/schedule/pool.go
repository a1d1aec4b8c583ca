package schedule

import (
	"cmp"
	"math"
	"slices"
)

const (
	unlimited    = math.MaxInt64 / 4
	milli        = 1000
	fullyBusy    = 100
	wholeCard    = unlimited
	lostCard     = -1   // The size of a card that nothing fits.
	leastSeconds = 1e-3 // No task is expected to take less.
)

// demand is a task's need in the pool's terms. Smaller is easier to fit in every field, so the
// least of several demands fits wherever any of them does.
type demand struct {
	seconds                float64
	slots, cpu, hostMemory int64
	unknown                int64 // 1 for a task of unknown size, which is given no cards.
	cards                  int64
	memory, cardSize, busy int64 // For each card. Memory beyond its capacity takes the whole card.
	extra                  int64 // More memory on the first of its cards.
}

func (d *demand) least(o *demand) demand {
	return demand{
		min(d.seconds, o.seconds),
		min(d.slots, o.slots), min(d.cpu, o.cpu), min(d.hostMemory, o.hostMemory),
		min(d.unknown, o.unknown), min(d.cards, o.cards),
		min(d.memory, o.memory), min(d.cardSize, o.cardSize), min(d.busy, o.busy), min(d.extra, o.extra),
	}
}

// pool is what is free at one moment.
type pool struct {
	slots, cpu, hostMemory int64
	cards                  []cardPool

	unknownRoom int64 // How many more tasks of unknown size may start.
	// Tasks of unknown size and tasks with cards exclude each other. These count the running ones.
	unknown, placed int64
}

type cardPool struct {
	size     int64 // The card's memory.
	capacity int64 // What is shared out: its size, or 1 if it takes one task at a time.
	memory   int64
	busy     int64
}

func newPool(m Machine) pool {
	p := pool{
		slots:      int64(max(m.Jobs, 1)),
		cpu:        cmp.Or(int64(m.CPUs*milli), unlimited),
		hostMemory: cmp.Or(m.HostMemoryMiB, unlimited),

		unknownRoom: unlimited,
	}
	for _, card := range m.Cards {
		capacity := card.MemoryMiB
		if card.Alone || capacity == 0 {
			capacity = 1
		}
		size := cmp.Or(card.MemoryMiB, unlimited)
		if card.Lost {
			size = lostCard
		}
		p.cards = append(p.cards, cardPool{size, capacity, capacity, fullyBusy})
	}
	return p
}

// demandOf cuts a task's need down to what the idle pool p can grant. sizes are its cards' sizes,
// largest first.
func (p *pool) demandOf(t *Task, sizes []int64) demand {
	d := demand{
		seconds:    max(t.Seconds, leastSeconds),
		slots:      min(int64(max(t.Slots, 1)), p.slots),
		cpu:        min(int64(t.CPUs*milli), p.cpu),
		hostMemory: min(t.HostMemoryMiB, p.hostMemory),
		cards:      int64(min(t.Cards, len(sizes))),
	}
	if t.Serial {
		d.slots = p.slots
	}
	if t.Cards == AllCards {
		d.cards = int64(len(sizes))
	}
	if t.Unknown {
		d.unknown, d.cards = 1, 0
	}
	if d.cards == 0 {
		return d
	}
	largest := sizes[d.cards-1]
	d.memory, d.cardSize, d.busy = max(t.MemoryMiB, 1), t.MemoryMiB, int64(min(t.GPUPercent, fullyBusy))
	if t.MemoryMiB == 0 || t.MemoryMiB > largest {
		d.memory, d.cardSize = wholeCard, largest
	}
	if t.Whole {
		d.memory = wholeCard
	}
	if d.memory != wholeCard && d.cards > 1 && t.LesserMiB > 0 && t.LesserMiB < d.memory {
		d.memory, d.extra = t.LesserMiB, d.memory-t.LesserMiB
	}
	return d
}

// fitsFirst reports whether the card can be the one that gets a demand's extra memory.
func (c *cardPool) fitsFirst(d *demand) bool {
	return c.fits(d) && min(d.memory+d.extra, c.capacity) <= c.memory
}

func (c *cardPool) fits(d *demand) bool {
	return min(d.memory, c.capacity) <= c.memory && d.cardSize <= c.size && d.busy <= c.busy
}

func (p *pool) fits(d *demand) bool {
	if d.slots > p.slots || d.cpu > p.cpu || d.hostMemory > p.hostMemory {
		return false
	}
	if d.unknown > 0 && (p.unknownRoom < 1 || p.placed > 0) || d.cards > 0 && p.unknown > 0 {
		return false
	}
	missing := d.cards
	for i := 0; i < len(p.cards) && missing > 0; i++ {
		if p.cards[i].fits(d) {
			missing--
		}
	}
	return missing == 0 && (d.extra == 0 || slices.ContainsFunc(p.cards, func(c cardPool) bool { return c.fitsFirst(d) }))
}

// choose picks cards for a demand that fits. Packing takes the fullest cards, which keeps room for
// large tasks; otherwise the emptiest, where tests disturb each other least. A whole card is always
// the smallest that will do.
func (p *pool) choose(d *demand, pack bool) []int {
	if d.cards == 0 {
		return nil
	}
	var chosen []int
	for i := range p.cards {
		if p.cards[i].fits(d) {
			chosen = append(chosen, i)
		}
	}
	direction := -1
	if pack || d.memory == wholeCard {
		direction = 1
	}
	slices.SortStableFunc(chosen, func(a, b int) int { return direction * cmp.Compare(p.cards[a].memory, p.cards[b].memory) })
	inOrderFrom := 0
	if d.extra > 0 {
		first := slices.IndexFunc(chosen, func(card int) bool { return p.cards[card].fitsFirst(d) })
		chosen[0], chosen[first], inOrderFrom = chosen[first], chosen[0], 1
	}
	chosen = chosen[:d.cards]
	slices.Sort(chosen[inOrderFrom:])
	return chosen
}

func (p *pool) take(d *demand, cards []int) { p.add(d, cards, -1) }
func (p *pool) give(d *demand, cards []int) { p.add(d, cards, 1) }

func (p *pool) add(d *demand, cards []int, sign int64) {
	p.slots += sign * d.slots
	p.cpu += sign * d.cpu
	p.hostMemory += sign * d.hostMemory
	p.unknownRoom += sign * d.unknown
	p.unknown -= sign * d.unknown
	p.placed -= sign * min(d.cards, 1)
	extra := d.extra
	for _, i := range cards {
		card := &p.cards[i]
		card.memory, extra = card.memory+sign*min(d.memory+extra, card.capacity), 0
		card.busy += sign * d.busy
	}
}

func (p *pool) copyFrom(o *pool) {
	cards := p.cards[:0]
	cards = append(cards, o.cards...)
	*p = *o
	p.cards = cards
}

// limitTo lowers p to what is free in o as well.
func (p *pool) limitTo(o *pool) {
	p.slots, p.cpu, p.hostMemory = min(p.slots, o.slots), min(p.cpu, o.cpu), min(p.hostMemory, o.hostMemory)
	p.unknownRoom, p.unknown, p.placed = min(p.unknownRoom, o.unknownRoom), max(p.unknown, o.unknown), max(p.placed, o.placed)
	for i := range p.cards {
		card := &p.cards[i]
		card.memory, card.busy = min(card.memory, o.cards[i].memory), min(card.busy, o.cards[i].busy)
	}
}
