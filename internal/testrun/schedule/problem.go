package schedule

import (
	"cmp"
	"slices"
)

// problem is a suite and a machine in the form that simulations share. It is never changed.
type problem struct {
	tasks      []Task
	machine    Machine
	idle       pool
	demands    []demand
	blockers   []int   // For each task, how many must end before it.
	successors [][]int // For each task, those that wait for it.
	locks      [][]int // For each task, its locks by number.
	lockNames  []string
	// tails holds, for each task, the longest chain of dependent tasks that starts with it, in seconds.
	tails []float64
	// sorted lists every task after those that it waits for.
	sorted []int
}

func newProblem(tasks []Task, machine Machine) *problem {
	n := len(tasks)
	p := &problem{
		tasks:      tasks,
		machine:    machine,
		idle:       newPool(machine),
		demands:    make([]demand, n),
		blockers:   make([]int, n),
		successors: make([][]int, n),
		locks:      make([][]int, n),
	}
	var sizes []int64
	for _, card := range p.idle.cards {
		if card.size != lostCard {
			sizes = append(sizes, card.size)
		}
	}
	slices.SortFunc(sizes, func(a, b int64) int { return cmp.Compare(b, a) })
	lockNumbers := map[string]int{}
	for i := range tasks {
		p.demands[i] = p.idle.demandOf(&tasks[i], sizes)
		p.blockers[i] = len(tasks[i].After)
		for _, before := range tasks[i].After {
			p.successors[before] = append(p.successors[before], i)
		}
		for _, name := range tasks[i].Locks {
			if _, known := lockNumbers[name]; !known {
				lockNumbers[name] = len(p.lockNames)
				p.lockNames = append(p.lockNames, name)
			}
			if number := lockNumbers[name]; !slices.Contains(p.locks[i], number) {
				p.locks[i] = append(p.locks[i], number)
			}
		}
	}
	p.sortByDependency()
	p.tails = make([]float64, n)
	for _, task := range slices.Backward(p.sorted) {
		for _, next := range p.successors[task] {
			p.tails[task] = max(p.tails[task], p.tails[next])
		}
		p.tails[task] += p.demands[task].seconds
	}
	return p
}

func (p *problem) sortByDependency() {
	blockers := slices.Clone(p.blockers)
	for task, count := range blockers {
		if count == 0 {
			p.sorted = append(p.sorted, task)
		}
	}
	for i := 0; i < len(p.sorted); i++ {
		for _, next := range p.successors[p.sorted[i]] {
			if blockers[next]--; blockers[next] == 0 {
				p.sorted = append(p.sorted, next)
			}
		}
	}
}

// lockSeconds is the time for which each lock is held in all.
func (p *problem) lockSeconds() []float64 {
	seconds := make([]float64, len(p.lockNames))
	for task, locks := range p.locks {
		for _, lock := range locks {
			seconds[lock] += p.demands[task].seconds
		}
	}
	return seconds
}
