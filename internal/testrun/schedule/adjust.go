package schedule

import "slices"

// These methods tell a queue what a real run does and a simulated one does not.

// OpenAnother lets a gated task start once, or once more, even while it runs: Bazel's shards are such copies
// of one task. The task must hold no lock, and no other may wait for it.
func (q *Queue) OpenAnother(task int) {
	if !q.ready.has(q.ranks[task]) {
		q.Again(task)
		return
	}
	if q.copies == nil {
		q.copies = map[int]int{}
	}
	q.copies[task]++
}

// VacateCopy takes back what one start of such a task was given.
func (q *Queue) VacateCopy(start Start) {
	if i := slices.IndexFunc(q.running, func(r running) bool { return r.Task == start.Task && slices.Equal(r.Cards, start.Cards) }); i >= 0 {
		q.free.give(q.running[i].demand, start.Cards)
		q.running = slices.Delete(q.running, i, i+1)
	}
}

// Again puts a vacated task back, at its place in the order.
func (q *Queue) Again(task int) { q.ready.add(q.ranks[task], &q.demands[task]) }

// AdmitUnknown sets how many more tasks of unknown size may start. One always may if none runs.
func (q *Queue) AdmitUnknown(count int) {
	if q.free.unknownRoom = int64(max(count, 0)); q.free.unknown == 0 {
		q.free.unknownRoom = max(q.free.unknownRoom, 1)
	}
}

// Began says when and where a task that was handed out really began. It may have waited for another
// job or for memory to be freed, and it may have got other cards than it was handed.
func (q *Queue) Began(task int, cards []int, now float64) {
	r, runs := q.removeRunning(task)
	if !runs {
		return
	}
	if len(cards) == len(r.Cards) {
		q.free.give(r.demand, r.Cards)
		q.free.take(r.demand, cards)
		r.Cards = cards
	}
	q.addRunning(r.Start, r.demand, now)
}

// Lose takes a card out of service. The needs of the tasks to come are cut down to what is left.
func (q *Queue) Lose(card int) {
	machine := q.machine
	machine.Cards = slices.Clone(machine.Cards)
	machine.Cards[card].Lost = true
	q.problem = newProblem(q.tasks, machine)
	q.free.cards[card].size = lostCard
	for rank, task := range q.order {
		if q.ready.has(rank) {
			q.ready.add(rank, &q.demands[task])
		}
	}
}
