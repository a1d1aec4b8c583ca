package schedule

import "container/heap"

// lockTable holds each lock's state. A task that finds a lock taken leaves the ready set and is
// parked on it, so that a thousand waiters cost nothing until it is their turn.
type lockTable []struct {
	taken  bool
	parked rankHeap
}

func (q *Queue) lock(task int) {
	for _, lock := range q.locks[task] {
		q.held[lock].taken = true
	}
}

func (q *Queue) unlock(task int) {
	for _, lock := range q.locks[task] {
		q.held[lock].taken = false
	}
	q.wake(task)
}

// parkIfLocked reports whether one of the task's locks is taken.
func (q *Queue) parkIfLocked(task int) bool {
	for _, lock := range q.locks[task] {
		if state := &q.held[lock]; state.taken {
			q.ready.remove(q.ranks[task])
			heap.Push(&state.parked, q.ranks[task])
			// The task may have been woken for another lock, which it now will not take.
			q.wake(task)
			return true
		}
	}
	return false
}

// wake readies the first waiter of each of the task's locks that is free.
func (q *Queue) wake(task int) {
	for _, lock := range q.locks[task] {
		if state := &q.held[lock]; !state.taken && len(state.parked) > 0 {
			rank := heap.Pop(&state.parked).(int)
			q.ready.add(rank, &q.demands[q.order[rank]])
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
