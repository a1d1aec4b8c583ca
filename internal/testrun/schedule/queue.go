package schedule

// The queue is a list scheduler with backfill, as batch systems have. Tasks start in the plan's
// order. When the next one does not fit, it gets a reservation: the moment at which enough will be
// free, if the running tasks take as long as expected. A later task may pass it only if it ends
// before that moment, or fits beside it even then. So gaps are filled, and small tasks cannot
// starve a large one.
//
// Take a 16 GiB card and these tasks, in this order:
//
//	A   6 GiB for 10 s   starts at once.
//	B  14 GiB for 10 s   does not fit, and reserves 14 GiB at 10 s, when A ends.
//	C   4 GiB for 30 s   fits now, but would still be in B's way at 10 s. It waits.
//	D   4 GiB for  5 s   ends before 10 s, so it starts.
//	E   2 GiB for 30 s   fits beside B too, so it starts.
//
// Job slots, cores, host memory and GPU utilisation are counted in the same way as GPU memory.

import (
	"cmp"
	"math"
	"slices"
)

// searchLimit bounds the search for tasks to fill a gap, so that no suite makes it quadratic.
const searchLimit = 256

// policy is what the search chooses.
type policy struct {
	order []int // Tasks, most urgent first. A task's rank is its index here.
	pack  bool  // See pool.choose.
}

// Queue hands out a plan's tasks as room appears. It is not safe for concurrent use.
type Queue struct {
	*problem
	policy
	ranks   []int
	waiting []int // For each task, how many of its blockers have not ended.
	ready   readySet
	copies  map[int]int // For a ready task, how many more times it is to start; see OpenAnother.
	held    lockTable
	free    pool
	running []running

	// While a reservation stands: its time, and what is free both now and then.
	reservedAt float64
	spare      pool
}

type running struct {
	Start
	demand     *demand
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
		held:    make(lockTable, len(p.semaphores)),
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
	left := searchLimit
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
			if q.ready.has(rank) {
				from = rank
			}
		default:
			q.reserve(d, now)
			reserved = true
		}
	}
	return starts
}

// Done takes back what a task was given, and lets the tasks that wait for it start. A gated task
// that was never opened may be done too.
func (q *Queue) Done(task int) {
	q.Vacate(task)
	for _, next := range q.successors[task] {
		q.unblock(next)
	}
}

// Vacate takes back what a task was given, if it runs. The tasks that wait for it go on waiting.
func (q *Queue) Vacate(task int) {
	if r, runs := q.removeRunning(task); runs {
		q.free.give(r.demand, r.Cards)
		q.unlock(task)
	}
}

func (q *Queue) unblock(task int) {
	if q.waiting[task]--; q.waiting[task] == 0 {
		q.Again(task)
	}
}

func (q *Queue) removeRunning(task int) (r running, found bool) {
	if i := slices.IndexFunc(q.running, func(r running) bool { return r.Task == task }); i >= 0 {
		r, found = q.running[i], true
		q.running = slices.Delete(q.running, i, i+1)
	}
	return r, found
}

func (q *Queue) addRunning(start Start, d *demand, now float64) {
	entry := running{start, d, now, now + d.seconds}
	at, _ := slices.BinarySearchFunc(q.running, entry, byDue)
	q.running = slices.Insert(q.running, at, entry)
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
	if q.copies[task] > 0 {
		q.copies[task]--
	} else {
		q.ready.remove(q.ranks[task])
	}
	q.lock(task)
	q.addRunning(start, d, now)
	return start
}

func byDue(a, b running) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.Task, b.Task)) }

// reserve finds when d will fit, if the running tasks end when they are due.
func (q *Queue) reserve(d *demand, now float64) {
	q.postponeOverdue(now)
	q.spare.copyFrom(&q.free)
	for i := 0; !q.spare.fits(d); i++ {
		r := &q.running[i]
		q.spare.give(r.demand, r.Cards)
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
			r.due = 2*now - (r.began + r.demand.seconds)
		}
	}
	slices.SortFunc(q.running, byDue)
}
