// Package ranks works out the process groups that a training framework builds.
//
// One model serves every framework. A grid numbers the ranks along named axes,
// and a kind of group varies some of those axes while the others stay fixed. A
// framework only chooses the axes' order and the kinds' names. Building a
// Layout takes constant memory; listing a kind is linear in the world size.
package ranks

import (
	"cmp"
	"iter"
	"slices"
)

// MaxWorld is the largest number of ranks in a layout.
const MaxWorld = 1 << 20

// Layout is the arrangement of one job's ranks.
type Layout struct {
	// Config is the configuration, with the world and the order filled in.
	Config
	// Sizes has every axis of the framework, under its usual name.
	Sizes Sizes
	// Kinds are the kinds of group that the framework builds.
	Kinds []Kind
	// Caveat, if set, is why the framework would refuse this layout at start-up,
	// although its groups are well defined.
	Caveat string

	framework    *framework
	grid, expert grid
}

// Kind is one way to partition the ranks into groups of equal size.
type Kind struct {
	Name  string
	world int
	axes  []axis // the axes that vary within a group, slowest first
}

// Size returns the number of ranks in each group.
func (k Kind) Size() int {
	size := 1
	for _, a := range k.axes {
		size *= a.size
	}
	return size
}

// Count returns the number of groups.
func (k Kind) Count() int { return k.world / k.Size() }

// LocalRank returns a rank's position in its group.
func (k Kind) LocalRank(rank int) int {
	local := 0
	for _, a := range k.axes {
		local = local*a.size + a.coordinate(rank)
	}
	return local
}

// First returns the first rank of a rank's group, which is also its lowest.
func (k Kind) First(rank int) int {
	first := rank
	for _, a := range k.axes {
		first -= a.coordinate(rank) * a.stride
	}
	return first
}

// Index returns the position of a rank's group among the groups.
func (k Kind) Index(rank int) int {
	index := k.First(rank)
	// Remove each varying axis from the number, the slowest first so that the other strides stay valid.
	for _, a := range slices.SortedFunc(slices.Values(k.axes), slowestFirst) {
		index = index/(a.stride*a.size)*a.stride + index%a.stride
	}
	return index
}

// Group returns the ranks of a rank's group, in the framework's order.
func (k Kind) Group(rank int) []int {
	return k.members(make([]int, 0, k.Size()), k.First(rank), k.axes)
}

// Groups yields every group, ordered by first rank. It reuses the slice.
func (k Kind) Groups() iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		group := make([]int, 0, k.Size())
		for rank := range k.world {
			if k.First(rank) == rank && !yield(k.members(group, rank, k.axes)) {
				return
			}
		}
	}
}

func (k Kind) members(into []int, first int, axes []axis) []int {
	if len(axes) == 0 {
		return append(into, first)
	}
	for i := range axes[0].size {
		into = k.members(into, first+i*axes[0].stride, axes[1:])
	}
	return into
}

// axis is one digit of a rank written in a mixed radix.
type axis struct {
	name         string
	size, stride int
}

func (a axis) coordinate(rank int) int { return rank / a.stride % a.size }

func slowestFirst(a, b axis) int { return cmp.Compare(b.stride, a.stride) }

// grid is a set of axes that covers every rank once, slowest first.
type grid []axis

func newGrid(names []string, size func(name string) int) grid {
	g := make(grid, len(names))
	stride := 1
	for i, name := range slices.Backward(names) {
		g[i] = axis{name: name, size: size(name), stride: stride}
		stride *= g[i].size
	}
	return g
}

// pick returns the named axes in the order of names, leaving out those of size 1.
func (g grid) pick(names []string) []axis {
	var axes []axis
	for _, name := range names {
		for _, a := range g {
			if a.name == name && a.size > 1 {
				axes = append(axes, a)
			}
		}
	}
	return axes
}

// String describes the layout, as in "megatron, world 32 = pp 2 x dp 2 x tp 8",
// with the slowest axis first.
func (l *Layout) String() string {
	text := l.Framework + ", " + l.equation(l.grid)
	if l.Mode != "" {
		text += ", mode " + l.Mode
	}
	if l.HasExperts() {
		text += "; experts: " + l.equation(l.expert)
	}
	return text
}

func (l *Layout) equation(g grid) string {
	var names []string
	for _, a := range g {
		if a.size > 1 || a.name == l.framework.inferred || a.name == "expert-dp" || l.framework.userNamed {
			names = append(names, a.name)
		}
	}
	return "world " + itoa(l.World) + " = " + factors(l.Sizes, names)
}
