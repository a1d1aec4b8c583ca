package ranks

import (
	"fmt"
	"math"
	"slices"
)

// mode is one of ColossalAI's ways to cut the tensor axis.
type mode struct {
	// sides are the equal axes within tp, slowest first.
	sides []string
	// deep adds a slowest axis, dep, whose size is the depth.
	deep  bool
	kinds []modeKind
}

type modeKind struct {
	name string
	axes []string
}

var colossalModes = map[string]mode{
	"1d": {sides: []string{"all"}, kinds: []modeKind{{"1d", []string{"all"}}}},
	"2d": {sides: []string{"col", "row"}, kinds: []modeKind{
		{"2d-row", []string{"row"}},
		{"2d-col", []string{"col"}},
	}},
	"2.5d": {sides: []string{"col", "row"}, deep: true, kinds: []modeKind{
		{"2.5d-row", []string{"row"}},
		{"2.5d-col", []string{"col"}},
		{"2.5d-dep", []string{"dep"}},
		{"2.5d-xz", []string{"dep", "col"}},
	}},
	"3d": {sides: []string{"output", "input", "weight"}, kinds: []modeKind{
		{"3d-weight", []string{"weight"}},
		{"3d-input", []string{"input"}},
		{"3d-output", []string{"output"}},
		{"3d-input-x-weight", []string{"input", "weight"}},
		{"3d-output-x-weight", []string{"output", "weight"}},
	}},
	"sequence": {sides: []string{"all"}, kinds: []modeKind{{"sequence", []string{"all"}}}},
}

// side returns the size of each equal axis, and whether they make up tp exactly.
func (m mode) side(tp, depth int) (int, bool) {
	if len(m.sides) == 0 {
		return tp, true
	}
	side := int(math.Round(math.Pow(float64(tp/depth), 1/float64(len(m.sides)))))
	product := depth
	for range m.sides {
		product *= side
	}
	return side, product == tp
}

// shape says what tp must be.
func (m mode) shape(depth int) string {
	switch {
	case m.deep:
		return fmt.Sprintf("depth %d times a square", depth)
	case len(m.sides) == 2:
		return "a square"
	default:
		return "a cube"
	}
}

// modeKinds returns the kinds that the layout's mode adds. The tensor axis is
// ColossalAI's fastest, so its parts form a grid of their own.
func (l *Layout) modeKinds() []Kind {
	m, depth := l.framework.modes[l.Mode], max(l.Depth, 1)
	side, _ := m.side(l.Sizes["tp"], depth)
	parts := newGrid(slices.Concat([]string{"dep"}, m.sides), func(name string) int {
		if name == "dep" {
			return depth
		}
		return side
	})
	var kinds []Kind
	for _, kind := range m.kinds {
		kinds = append(kinds, Kind{Name: kind.name, world: l.World, axes: parts.pick(kind.axes)})
	}
	if l.Mode == "sequence" {
		// ColossalAI cuts the world into pp blocks of consecutive ranks, whatever dp is.
		block := axis{size: l.World / l.Sizes["pp"], stride: 1}
		kinds = append(kinds, Kind{Name: "sequence-dp", world: l.World, axes: []axis{block}})
	}
	return kinds
}
