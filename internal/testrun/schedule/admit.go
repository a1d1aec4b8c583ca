package schedule

// A task that was never measured has no budget, so the queue cannot pack it. Admission decides how
// many such tasks run together, by assuming that each is like the average of those seen so far.
//
// A card's load is what it holds now, or what its running tasks would hold if all were average,
// whichever is more: a task that has only just started holds nothing yet. One more task is admitted
// for each average task that fits in the rest. Cores and host memory are counted in the same way.
//
// Take a 24 GiB card on which the tasks so far peaked at 5 GiB on average. Two are running, and the
// card holds 3 GiB. Its load is 10 GiB, so two more start. If it held 20 GiB, none would.
//
// A guess can be wrong. The task that then runs out of memory is run again alone by the caller, and
// counts as a large one here, so that fewer start together from then on.

import "math"

// What a task is taken to need before any has ended. The guess counts as one observation.
const (
	guessedCardMiB = 2048
	guessedPerCard = 8 // On a small card, the guess lets at least this many start.
	guessedHostMiB = 1024
	guessedCPUs    = 0.25
)

// Usage is what one task of unknown size turned out to need.
type Usage struct {
	PeakMiB, HostMemoryMiB int64
	Seconds, CPUSeconds    float64
	OutOfMemory            bool // It wanted more than PeakMiB.
}

// Admission limits the tasks of unknown size. Each sees all the cards, and is expected to use the
// first that it sees, which Admission chooses.
type Admission struct {
	machine Machine
	running []int   // For each card, the running tasks that see it first.
	usedMiB []int64 // For each card, the latest reading.

	observed            float64
	cardMiB, hostMiB    float64 // Sums over the observations.
	seconds, cpuSeconds float64
}

// NewAdmission returns the admission for a machine. A limit of 0 on cores or host memory is none.
func NewAdmission(machine Machine) *Admission {
	a := &Admission{
		machine: machine, running: make([]int, len(machine.Cards)), usedMiB: make([]int64, len(machine.Cards)),
		observed: 1, cardMiB: guessedCardMiB, hostMiB: guessedHostMiB, seconds: 1, cpuSeconds: guessedCPUs,
	}
	a.machine.Cards = append([]Capacity{}, machine.Cards...)
	for _, card := range machine.Cards {
		a.cardMiB = max(min(a.cardMiB, float64(card.MemoryMiB/guessedPerCard)), 1)
	}
	return a
}

// SetUsed records how much memory a card holds now.
func (a *Admission) SetUsed(card int, mib int64) { a.usedMiB[card] = mib }

// Lose takes a card out of service.
func (a *Admission) Lose(card int) { a.machine.Cards[card].Lost = true }

// Room returns how many more tasks may start now.
func (a *Admission) Room() int {
	var room, running float64
	for card, count := range a.running {
		room, running = room+max(math.Floor(a.roomOn(card)), 0), running+float64(count)
	}
	if cpus := a.machine.CPUs; cpus > 0 {
		room = min(room, math.Ceil(cpus*a.seconds/a.cpuSeconds)-running)
	}
	if mib := a.machine.HostMemoryMiB; mib > 0 {
		taken := a.hostMiB
		if a.machine.OnePool() {
			taken += a.cardMiB
		}
		room = min(room, float64(mib)*a.observed/taken-running)
	}
	return int(max(min(room, math.MaxInt32), 0))
}

// roomOn returns how many average tasks fit on a card. If its running tasks hold more than the
// average already, they are the better guide to the next one.
func (a *Admission) roomOn(card int) float64 {
	if a.machine.Cards[card].Lost {
		return math.Inf(-1)
	}
	used, running := float64(a.usedMiB[card]), float64(a.running[card])
	average := (a.cardMiB + used) / (a.observed + running)
	average = max(average, a.cardMiB/a.observed)
	return (float64(a.machine.Cards[card].MemoryMiB) - max(used, running*average)) / average
}

// Start counts a task as running, and returns the card that it should see first.
func (a *Admission) Start() (card int) {
	for other := range a.running {
		if a.roomOn(other) > a.roomOn(card) {
			card = other
		}
	}
	a.running[card]++
	return card
}

// End counts a task that saw that card first as ended.
func (a *Admission) End(card int) { a.running[card]-- }

// Observe adds a measurement to the averages.
func (a *Admission) Observe(card int, usage Usage) {
	if usage.OutOfMemory {
		usage.PeakMiB = max(usage.PeakMiB, a.machine.Cards[card].MemoryMiB/2)
	}
	a.observed++
	a.cardMiB, a.hostMiB = a.cardMiB+float64(usage.PeakMiB), a.hostMiB+float64(usage.HostMemoryMiB)
	a.seconds, a.cpuSeconds = a.seconds+usage.Seconds, a.cpuSeconds+usage.CPUSeconds
}
