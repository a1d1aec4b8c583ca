// Package schedule decides when each test of a suite starts, and on which cards.
//
// It is pure: no clock, no I/O, and the same input gives the same plan on every machine. New
// searches for a good order by simulating the very Queue that then drives the real run, so a
// prediction is exact when durations are. Whatever the durations turn out to be, a Queue never
// hands out more than the machine has, and every task starts in the end.
package schedule

import "slices"

// AllCards is the value of Task.Cards for a task that takes every card.
const AllCards = -1

// Task is what one test needs. A need that is larger than the machine is cut down to it, so that
// the task runs with nothing beside it to compete for that resource.
type Task struct {
	Seconds float64 // Expected duration.

	Cards int  // Distinct cards, or AllCards; 0 for a test that uses none.
	Whole bool // It shares no card.
	// MemoryMiB is the budget on each card. For a Whole task it is the smallest card that will do,
	// and 0 asks for the largest.
	MemoryMiB int64
	// LesserMiB, if set, is a smaller budget that will do on all its cards but the first.
	LesserMiB  int64
	GPUPercent int // Mean utilisation of each card.
	// Unknown marks a task that may use any part of any card. Such tasks run beside each other, as
	// far as Queue.AdmitUnknown allows, but never beside a task that was given cards.
	Unknown bool

	CPUs          float64 // Mean cores in use.
	HostMemoryMiB int64
	Slots         int  // Of Machine.Jobs; 0 counts as 1.
	Serial        bool // Nothing runs beside it.
	Locks         []string
	Counted       map[string]int // Units of the machine's counted resources.
	After         []int          // Tasks that must end first. They must form no cycle.

	First bool // It is ordered before all tasks that are not.
	Gated bool // In a real run it does not start before Queue.Open.
}

// Capacity is what a run may use of one card, which can be less than the card has.
type Capacity struct {
	MemoryMiB int64 // 0 if unknown: the card then takes any one task at a time.
	Alone     bool  // It takes one task at a time.
	Lost      bool  // It takes no task.
	// Integrated says that its memory is the host's, so what a task takes of it is host memory too.
	Integrated bool
}

// Machine is what a run may use.
type Machine struct {
	Cards         []Capacity
	Jobs          int     // At least 1.
	CPUs          float64 // 0 for no limit.
	HostMemoryMiB int64   // 0 for no limit.
	// Counted holds the units of other resources, such as licences. One that is missing has no limit.
	Counted map[string]int
}

// OnePool reports whether GPU memory comes out of host memory.
func (m *Machine) OnePool() bool {
	return slices.ContainsFunc(m.Cards, func(c Capacity) bool { return c.Integrated })
}

// Start says that a task begins, on the cards with these indices in Machine.Cards.
type Start struct {
	Task  int
	Cards []int
}

// Slot is a task's place in a simulated run.
type Slot struct {
	Start, End float64
	Cards      []int
}
