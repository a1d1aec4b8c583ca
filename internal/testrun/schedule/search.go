package schedule

// The planner chooses only the order of the tasks; the queue does the rest. It simulates the queue
// with one order after another, and keeps the order whose run is shortest.
//
// An order sorts the tasks by urgency. The first trials take urgency to be duration times size to
// some power. Each later trial raises the urgency of the tasks that ended last, since those should
// have started sooner. The search stops when more trials would cost more time than they could save.
//
// Take a 16 GiB card, two tasks of 12 GiB for 10 s, and two of 4 GiB for 11 s. Longest first starts
// both small tasks, and the large ones follow one by one: 31 s. Weighting by size starts a large and
// a small one together, twice: 22 s.

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// stepSeconds is about what simulating one task costs. Effort is counted in these steps, not
	// read from a clock, so that plans are reproducible.
	stepSeconds = 3e-6
	// The search spends at most these parts of the run, and of what it could still gain.
	effortOfRun, effortOfGain = 0.005, 0.15
	maxTrials, maxSteps       = 1000, 1e6
	// It also ends when this many trials, and steps, in a row have gained nothing.
	futileTrials, futileSteps = 16, 5000
	// tolerance lets the search go on from a slightly worse order, and shake is the random change
	// in each task's urgency, which is a logarithm.
	tolerance, shake = 1.01, 0.2
)

// trial is a policy and its simulated run.
type trial struct {
	policy
	urgency []float64 // By task; the order sorts it, highest first.
	slots   []Slot
	seconds float64
}

// weightings are the first trials: urgency is duration times size to this power. Long
// tasks must start early or they end last; large ones must, or no small ones are left to fill the
// room beside them. Which matters more depends on the suite.
var weightings = []float64{1.4, 1, 0.5, 2, 0, 0.75, 0.25, 4}

type searcher struct {
	*problem
	bound  float64
	best   trial
	trials int
	futile int // Trials since the best.
}

// search tries the weightings, and then keeps promoting the tasks that end last.
func search(p *problem, bound float64) trial {
	s := &searcher{problem: p, bound: bound}
	length, size := p.lengthsAndSizes()
	unknownFirst := []bool{true}
	if slices.ContainsFunc(p.tasks, func(t Task) bool { return t.Unknown }) {
		unknownFirst = append(unknownFirst, false)
	}
	for _, power := range weightings {
		for _, first := range unknownFirst {
			urgency := make([]float64, len(p.demands))
			for task := range urgency {
				urgency[task] = length[task] + power*size[task] + p.tasks[task].precedence(first)
			}
			s.tryBothWays(urgency)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for current := s.best; s.worthwhile(); {
		next := s.try(s.promoteLate(current, random), current.pack)
		if next.seconds < s.best.seconds*tolerance {
			current = next
		}
	}
	return s.best
}

// tryBothWays tries an order with tasks spread over the cards, and packed onto them.
func (s *searcher) tryBothWays(urgency []float64) {
	for _, pack := range []bool{false, true} {
		if (!pack || len(s.idle.cards) > 1) && s.worthwhile() {
			s.try(urgency, pack)
		}
	}
}

func (s *searcher) worthwhile() bool {
	steps := float64(s.trials * len(s.demands))
	allowed := min(effortOfRun*s.best.seconds, effortOfGain*(s.best.seconds-s.bound))
	stuck := s.futile >= futileTrials && s.futile*len(s.demands) >= futileSteps
	return s.trials == 0 || !stuck && s.trials < maxTrials && steps < maxSteps && steps*stepSeconds < allowed
}

// precedence is added to a task's urgency. Its steps are far above any logarithm, so they divide the
// order into classes. Tasks of unknown size go together, first or last, since they take all the cards.
func (t *Task) precedence(unknownFirst bool) (bonus float64) {
	const step = 1e4
	if t.First {
		bonus += 2 * step
	}
	if t.Unknown == unknownFirst {
		bonus += step
	}
	return bonus
}

// try simulates an order, after making each task as urgent as any that waits for it.
func (s *searcher) try(urgency []float64, pack bool) trial {
	for _, task := range slices.Backward(s.sorted) {
		for _, next := range s.successors[task] {
			urgency[task] = max(urgency[task], urgency[next])
		}
	}
	t := trial{policy: policy{slices.Clone(s.sorted), pack}, urgency: urgency}
	slices.SortFunc(t.order, func(a, b int) int { return cmp.Or(cmp.Compare(urgency[b], urgency[a]), cmp.Compare(a, b)) })
	t.slots, t.seconds = s.simulate(t.policy)
	s.trials, s.futile = s.trials+1, s.futile+1
	if s.trials == 1 || t.seconds < s.best.seconds {
		s.best, s.futile = t, 0
	}
	return t
}

// promoteLate raises the tasks that ended after the bound, the later the more, and shakes the rest
// a little to leave a dead end.
func (s *searcher) promoteLate(t trial, random *rand.Rand) []float64 {
	urgency := slices.Clone(t.urgency)
	for task, slot := range t.slots {
		if late := (slot.End - s.bound) / (t.seconds - s.bound); late > 0 {
			urgency[task] += late * late * random.Float64()
		}
		urgency[task] += shake * (random.Float64() - 0.5)
	}
	return urgency
}

// lengthsAndSizes returns logarithms: of the time that must pass once a task starts, counting the
// queue for its locks, and of the largest share of the machine that it holds.
func (p *problem) lengthsAndSizes() (length, size []float64) {
	held := p.lockSeconds()
	for task, seconds := range p.tails {
		for _, c := range p.claims[task] {
			seconds = max(seconds, held[c.semaphore])
		}
		taken := p.sharesOf(task)
		taken[0] = 0 // Others do fit beside a task that takes more than half a card.
		length, size = append(length, math.Log(seconds)), append(size, math.Log(slices.Max(taken[:])))
	}
	return length, size
}
