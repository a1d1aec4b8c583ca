package schedule

import (
	"cmp"
	"math"
	"slices"
)

// patience bounds the search for tasks to fill a gap, so that no suite makes it quadratic.
const patience = 256

// policy is what the search chooses.
type policy struct {
	order []int // Tasks, most urgent first. A task's rank is its index here.
	pack  bool  // See pool.choose.
}

// Queue hands out a plan's tasks as room appears. It is not safe for concurrent use.
//
// Tasks start in the plan's order. When the next one does not fit, room is reserved for it at the
// moment when enough should be free, and later tasks start only if they leave that room alone. So
// gaps are filled, and a large task is not starved by small ones.
type Queue struct {
	*problem
	policy
	ranks   []int
	waiting []int // For each task, how many of its blockers have not ended.
	ready   readySet
	held    lockTable
	free    pool
	running []running

	// While a reservation stands: its time, and what is free both now and then.
	reservedAt float64
	spare      pool
}

type running struct {
	Start
	began, due float64
}

func newQueue(p *problem, chosen policy) *Queue {
	n := len(p.demands)
	q := &Queue{
		problem: p,
		policy:  chosen,
		ranks:   make([]int, n),
		waiting: slices.Clone(p.blockers),
		ready:   newReadySet(n),
		held:    make(lockTable, len(p.lockNames)),
	}
	q.free.copyFrom(&p.idle)
	for rank, task := range chosen.order {
		q.ranks[task] = rank
		if q.waiting[task] == 0 {
			q.ready.add(rank, &p.demands[task])
		}
	}
	return q
}

// Next returns the tasks to start at the time now, in seconds. Call it at the beginning and after
// each Done; call it now and then too, since a task that overruns changes what fits in a gap. If it
// returns nothing while nothing runs, every task has been handed out.
func (q *Queue) Next(now float64) []Start {
	var starts []Start
	q.reservedAt = math.Inf(1)
	reserved := false
	accept := func(d *demand) bool {
		return !reserved || q.spare.fits(d) || now+d.seconds <= q.reservedAt && q.free.fits(d)
	}
	left := patience
	for from := 0; q.free.slots > 0; {
		rank := q.ready.first(from, accept, &left)
		if rank < 0 {
			break
		}
		from = rank + 1
		task := q.order[rank]
		switch d := &q.demands[task]; {
		case q.parkIfLocked(task):
		case q.free.fits(d):
			starts = append(starts, q.start(task, now, reserved))
		default:
			q.reserve(d, now)
			reserved = true
		}
	}
	return starts
}

// Done takes back what a task was given.
func (q *Queue) Done(task int) {
	i := slices.IndexFunc(q.running, func(r running) bool { return r.Task == task })
	q.free.give(&q.demands[task], q.running[i].Cards)
	q.running = slices.Delete(q.running, i, i+1)
	q.unlock(task)
	for _, next := range q.successors[task] {
		if q.waiting[next]--; q.waiting[next] == 0 {
			q.ready.add(q.ranks[next], &q.demands[next])
		}
	}
}

func (q *Queue) start(task int, now float64, reserved bool) Start {
	d := &q.demands[task]
	outlasts := now+d.seconds > q.reservedAt
	from := &q.free
	if outlasts {
		from = &q.spare
	}
	start := Start{task, from.choose(d, q.pack)}
	q.free.take(d, start.Cards)
	if outlasts {
		q.spare.take(d, start.Cards)
	} else if reserved {
		q.spare.limitTo(&q.free)
	}
	q.ready.remove(q.ranks[task])
	q.lock(task)
	entry := running{start, now, now + d.seconds}
	at, _ := slices.BinarySearchFunc(q.running, entry, byDue)
	q.running = slices.Insert(q.running, at, entry)
	return start
}

func byDue(a, b running) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.Task, b.Task)) }

// reserve finds when d will fit, if the running tasks end when they are due.
func (q *Queue) reserve(d *demand, now float64) {
	q.postponeOverdue(now)
	q.spare.copyFrom(&q.free)
	for i := 0; !q.spare.fits(d); i++ {
		r := &q.running[i]
		q.spare.give(&q.demands[r.Task], r.Cards)
		q.reservedAt = r.due
	}
	q.spare.take(d, q.spare.choose(d, true))
	q.spare.limitTo(&q.free)
}

// postponeOverdue expects a task that is late to go on for as long again as it has been late. A
// test that hangs then blocks ever less of the gap that it leaves.
func (q *Queue) postponeOverdue(now float64) {
	if q.running[0].due >= now {
		return
	}
	for i := range q.running {
		if r := &q.running[i]; r.due < now {
			r.due = 2*now - (r.began + q.demands[r.Task].seconds)
		}
	}
	slices.SortFunc(q.running, byDue)
}
