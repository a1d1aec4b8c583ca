package schedule

// Plan is an order for a suite on a machine, with the run that it predicts.
type Plan struct {
	Seconds       float64 // Predicted wall time.
	SerialSeconds float64 // Wall time with one task at a time.
	Bounds        []Bound // The highest first; empty only if there are no tasks.
	Slots         []Slot  // By task.

	problem *problem
	policy  policy
}

// New plans the tasks. Its effort is a small part of the run that it plans, and near linear in the
// number of tasks.
func New(tasks []Task, machine Machine) *Plan {
	p := newProblem(tasks, machine)
	plan := &Plan{problem: p, Bounds: p.bounds()}
	if len(tasks) == 0 {
		return plan
	}
	for i := range p.demands {
		plan.SerialSeconds += p.demands[i].seconds
	}
	best := search(p, plan.Bounds[0].Seconds)
	plan.policy, plan.Slots, plan.Seconds = best.policy, best.slots, best.seconds
	return plan
}

// Queue starts a run of the plan.
func (p *Plan) Queue() *Queue {
	q := newQueue(p.problem, p.policy)
	for task := range q.tasks {
		if q.tasks[task].Gated {
			q.waiting[task]++
			q.ready.remove(q.ranks[task])
		}
	}
	return q
}

// Oversized reports whether the task asks for more memory than the cards that it gets have. It is
// then planned alone on the largest ones.
func (p *Plan) Oversized(task int, asked *Task) bool {
	d := &p.problem.demands[task]
	return d.cards > 0 && asked.MemoryMiB > d.cardSize
}

// simulate runs a policy with every task taking as long as expected.
func (p *problem) simulate(chosen policy) (slots []Slot, seconds float64) {
	q := newQueue(p, chosen)
	slots = make([]Slot, len(p.demands))
	for {
		for _, start := range q.Next(seconds) {
			slots[start.Task] = Slot{seconds, seconds + p.demands[start.Task].seconds, start.Cards}
		}
		if len(q.running) == 0 {
			return slots, seconds
		}
		for seconds = q.running[0].due; len(q.running) > 0 && q.running[0].due == seconds; {
			q.Done(q.running[0].Task)
		}
	}
}
