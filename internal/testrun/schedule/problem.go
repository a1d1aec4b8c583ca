package schedule

import (
	"cmp"
	"maps"
	"slices"
)

// problem is a suite and a machine in the form that simulations share. It is never changed.
type problem struct {
	tasks      []Task
	machine    Machine
	idle       pool
	demands    []demand
	blockers   []int     // For each task, how many must end before it.
	successors [][]int   // For each task, those that wait for it.
	claims     [][]claim // For each task, what it takes of the semaphores.
	semaphores []semaphore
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
		claims:     make([][]claim, n),
	}
	var sizes []int64
	for _, card := range p.idle.cards {
		if card.size != lostCard {
			sizes = append(sizes, card.size)
		}
	}
	slices.SortFunc(sizes, func(a, b int64) int { return cmp.Compare(b, a) })
	numbers := map[semaphore]int{}
	for i := range tasks {
		p.demands[i] = p.idle.demandOf(&tasks[i], sizes)
		p.blockers[i] = len(tasks[i].After)
		for _, before := range tasks[i].After {
			p.successors[before] = append(p.successors[before], i)
		}
		p.addClaims(i, numbers)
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

// addClaims lists a task's locks and counted resources, and numbers those not seen before.
func (p *problem) addClaims(task int, numbers map[semaphore]int) {
	add := func(s semaphore, units int) {
		if _, known := numbers[s]; !known {
			numbers[s], p.semaphores = len(p.semaphores), append(p.semaphores, s)
		}
		if c := (claim{numbers[s], min(units, s.units)}); !slices.Contains(p.claims[task], c) {
			p.claims[task] = append(p.claims[task], c)
		}
	}
	for _, name := range p.tasks[task].Locks {
		add(semaphore{name: name, units: 1}, 1)
	}
	if counted := p.tasks[task].Counted; len(counted) > 0 {
		for _, name := range slices.Sorted(maps.Keys(counted)) {
			if units := p.machine.Counted[name]; units > 0 && counted[name] > 0 {
				add(semaphore{name: name, units: units, counted: true}, counted[name])
			}
		}
	}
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

// lockSeconds is the time for which the suite would keep each semaphore full.
func (p *problem) lockSeconds() []float64 {
	seconds := make([]float64, len(p.semaphores))
	for task, claims := range p.claims {
		for _, c := range claims {
			seconds[c.semaphore] += p.demands[task].seconds * float64(c.units) / float64(p.semaphores[c.semaphore].units)
		}
	}
	return seconds
}
