package ranks

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

const (
	suggestions = 3
	// changeCost is added for each size that changes, so that one large change is preferred to several small ones.
	changeCost = 0.5
	// searchSteps bounds the search on a world with hundreds of divisors. The
	// nearest sizes are tried first.
	searchSteps = 50_000
)

// advice names the nearest sizes that fit the world, and the nearest worlds
// that fit the sizes, each on a line of its own.
func (s sizing) advice(world int, given Sizes) string {
	var text strings.Builder
	text.WriteString(s.sizesLine(world, s.nearestSizes(world, given)))
	if worlds := s.nearestWorlds(world, given); len(worlds) > 0 {
		fmt.Fprintf(&text, "\n  nearest world that works with these sizes: %s", strings.Join(worlds, " or "))
	}
	if tp := cmp.Or(given["tp"], 1); !s.fitsMode(tp) {
		fmt.Fprintf(&text, "\n  nearest tp that works with mode %s: %s", s.mode, strings.Join(nearestMultiples(tp, 1, s.fitsMode), " or "))
	}
	if s.framework.hint != "" {
		text.WriteString("\n  " + s.framework.hint)
	}
	return text.String()
}

func (s sizing) sizesLine(world int, nearest []Sizes) string {
	if len(nearest) == 0 {
		return ""
	}
	var lists []string
	for _, sizes := range nearest {
		lists = append(lists, s.flagValue(sizes))
	}
	return fmt.Sprintf("\n  nearest sizes that work with world %d: %s", world, strings.Join(lists, " or "))
}

func (s sizing) flagValue(sizes Sizes) string {
	var entries []string
	for _, name := range present(sizes, s.framework.sizeNames()) {
		entries = append(entries, name+"="+itoa(sizes[name]))
	}
	return strings.Join(entries, ",")
}

func (s sizing) nearestWorlds(world int, given Sizes) []string {
	step := product(given, s.framework.axes)
	fits := func(world int) bool { return s.problem(world, given) == "" }
	switch {
	case step > MaxWorld:
		return nil
	case s.framework.inferred == "":
	case given["dp"] == 0 && given["expert-dp"] != 0:
		step = product(withExpertTensor(given), s.framework.expertAxes)
	case given[s.framework.inferred] == 0:
		if s.framework.expertAxes != nil {
			step = leastCommonMultiple(step, product(withExpertTensor(given), s.framework.expertAxes))
		}
		if step <= MaxWorld && fits(step) {
			return nearestMultiples(world, step, fits)
		}
	}
	if step <= MaxWorld && fits(step) {
		return []string{itoa(step)}
	}
	return nil
}

// nearestMultiples returns the nearest multiples of step below and above n that fit.
func nearestMultiples(n, step int, fits func(int) bool) []string {
	var found []string
	for _, direction := range []int{-step, step} {
		for m := n/step*step + max(direction, 0); m > 0 && m <= MaxWorld; m += direction {
			if fits(m) {
				found = append(found, itoa(m))
				break
			}
		}
	}
	return found
}

func leastCommonMultiple(a, b int) int {
	divisor, rest := a, b
	for rest != 0 {
		divisor, rest = rest, divisor%rest
	}
	return a / divisor * b
}

// sizeSearch is a branch-and-bound search over the divisors of the world.
type sizeSearch struct {
	sizing
	world   int
	given   Sizes
	choices map[string][]int // each free axis's divisors, nearest first
	steps   int
	found   []scoredSizes // nearest first
}

type scoredSizes struct {
	sizes Sizes
	cost  float64
}

func (s sizing) nearestSizes(world int, given Sizes) []Sizes {
	search := sizeSearch{sizing: s, world: world, given: given, choices: map[string][]int{}}
	var free []string
	for _, name := range s.framework.sizeNames() {
		if isFree := given[name] > 0 || name == "tp" && s.mode != ""; isFree && name != s.framework.inferred && name != "expert-dp" {
			free = append(free, name)
			search.choices[name] = divisors(world)
			slices.SortStableFunc(search.choices[name], func(a, b int) int {
				return cmp.Compare(distance(given[name], a), distance(given[name], b))
			})
		}
	}
	search.try(Sizes{}, free, 0)
	var nearest []Sizes
	for _, found := range search.found {
		nearest = append(nearest, found.sizes)
	}
	return nearest
}

func (s *sizeSearch) try(sizes Sizes, free []string, cost float64) {
	s.steps++
	if s.world%product(sizes, s.framework.axes) != 0 || s.world%product(sizes, s.framework.expertAxes) != 0 {
		return
	}
	if len(free) == 0 {
		s.keepIfNear(sizes, cost)
		return
	}
	name := free[0]
	for _, size := range s.choices[name] {
		next := cost + distance(s.given[name], size)
		if s.steps > searchSteps || len(s.found) == suggestions && next >= s.found[suggestions-1].cost {
			break
		}
		sizes[name] = size
		s.try(sizes, free[1:], next)
	}
	delete(sizes, name)
}

func (s *sizeSearch) keepIfNear(sizes Sizes, cost float64) {
	if s.problem(s.world, sizes) != "" {
		return
	}
	all, sizes := s.complete(s.world, sizes), maps.Clone(sizes)
	inferred := s.framework.inferred
	sizes[inferred] = all[inferred]
	for _, name := range present(s.given, []string{inferred, "expert-dp"}) {
		sizes[name] = all[name]
		cost += distance(s.given[name], all[name]) * 0.9 // Of equal changes, prefer that of dp: it leaves the model as it is.
	}
	s.found = append(s.found, scoredSizes{sizes, cost})
	slices.SortStableFunc(s.found, func(a, b scoredSizes) int { return cmp.Compare(a.cost, b.cost) })
	s.found = s.found[:min(len(s.found), suggestions)]
}

func distance(from, to int) float64 {
	if from = max(from, 1); from == to {
		return 0
	}
	return changeCost + math.Abs(math.Log(float64(to)/float64(from)))
}

func divisors(n int) []int {
	var all []int
	for d := 1; d*d <= n; d++ {
		if n%d == 0 {
			all = append(all, d, n/d)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
