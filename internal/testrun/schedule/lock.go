package schedule

import (
	"container/heap"
	"slices"
)

// semaphore is a resource that is counted in units. A lock has one.
type semaphore struct {
	name    string
	units   int
	counted bool // It keeps a lock and a counted resource of the same name apart.
}

// claim is what a task takes of one semaphore.
type claim struct{ semaphore, units int }

// lockTable holds each semaphore's state. A task that finds too few units leaves the ready set and is
// parked on the semaphore, so that a thousand waiters cost nothing until it is their turn.
type lockTable []struct {
	taken  int
	parked rankHeap
}

func (q *Queue) lock(task int) {
	for _, c := range q.claims[task] {
		q.held[c.semaphore].taken += c.units
	}
	q.wake(task)
}

func (q *Queue) unlock(task int) {
	for _, c := range q.claims[task] {
		q.held[c.semaphore].taken -= c.units
	}
	q.wake(task)
}

func (q *Queue) grantable(c claim) bool {
	return q.held[c.semaphore].taken+c.units <= q.semaphores[c.semaphore].units
}

// parkIfLocked reports whether one of the task's claims has to wait.
func (q *Queue) parkIfLocked(task int) bool {
	for _, c := range q.claims[task] {
		if !q.grantable(c) {
			q.ready.remove(q.ranks[task])
			heap.Push(&q.held[c.semaphore].parked, q.ranks[task])
			// The task may have been woken for another semaphore, which it now will not take.
			q.wake(task)
			return true
		}
	}
	return false
}

// wake readies the first waiter of each of the task's semaphores, if there are enough units for it.
func (q *Queue) wake(task int) {
	for _, c := range q.claims[task] {
		parked := &q.held[c.semaphore].parked
		if len(*parked) == 0 {
			continue
		}
		waiter := q.order[(*parked)[0]]
		if slices.ContainsFunc(q.claims[waiter], func(wanted claim) bool { return wanted.semaphore == c.semaphore && q.grantable(wanted) }) {
			q.ready.add(heap.Pop(parked).(int), &q.demands[waiter])
		}
	}
}

type rankHeap []int

func (h rankHeap) Len() int           { return len(h) }
func (h rankHeap) Less(i, j int) bool { return h[i] < h[j] }
func (h rankHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *rankHeap) Push(rank any)     { *h = append(*h, rank.(int)) }

func (h *rankHeap) Pop() any {
	last := len(*h) - 1
	rank := (*h)[last]
	*h = (*h)[:last]
	return rank
}
