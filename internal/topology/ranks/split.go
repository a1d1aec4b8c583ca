package ranks

import (
	"fmt"
	"slices"
)

// split divides a framework's fastest axes in a second way, without adding
// ranks. SGLang, for example, runs experts within a tensor group: tp=8 with ep=4
// leaves moe_tp=2, so the ep groups of ranks 0-7 are [0 2 4 6] and [1 3 5 7].
type split struct {
	of       []string // the axes that are divided
	axes     []string // the parts, slowest first
	inferred string   // the part that takes what the others leave, or "" if it has no name
}

// sized lists the parts whose size a user gives.
func (s split) sized() []string { return without(s.axes, s.inferred) }

// problem says why the given parts do not fit the axes' sizes, or returns "".
func (s split) problem(sizes, given Sizes) string {
	if product(sizes, s.of)%product(given, s.axes) == 0 {
		return ""
	}
	return fmt.Sprintf("%s is not divisible by %s", factors(sizes, s.of), factors(given, present(given, s.axes)))
}

// splitKinds returns a kind for each part of the splits that the job uses.
func (l *Layout) splitKinds(given Sizes) []Kind {
	var kinds []Kind
	for _, s := range l.framework.splits {
		if len(present(given, s.axes)) == 0 {
			continue
		}
		parts := newGrid(s.axes, func(name string) int { return max(l.Sizes[name], 1) })
		for _, name := range without(s.axes, "") {
			kinds = append(kinds, Kind{Name: name, world: l.World, axes: parts.pick([]string{name})})
		}
	}
	return kinds
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}
