package ranks

import (
	"fmt"
	"slices"
	"strings"
)

// Kind returns a kind by name: one of Kinds, any axis, "model" (the ranks with
// one dp index), or any combination of one grid's axes, such as "tp-pp".
func (l *Layout) Kind(name string) (Kind, error) {
	f := l.framework
	if i := slices.IndexFunc(l.Kinds, func(k Kind) bool { return strings.EqualFold(k.Name, name) }); i >= 0 {
		return l.Kinds[i], nil
	}
	names, g, known := f.words(name), l.grid, f.axes
	kind := Kind{Name: strings.Join(names, "-"), world: l.World}
	nests := f.nests
	switch {
	case kind.Name == "model":
		names, nests = slices.DeleteFunc(slices.Clone(f.axes), func(name string) bool { return name == "dp" }), false
	case len(within(names, f.expertAxes)) > len(within(names, []string{"pp"})):
		names, g, known = onExpertGrid(names), l.expert, f.expertAxes
	}
	if len(names) == 0 || len(within(names, known)) < len(names) || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return Kind{}, fmt.Errorf("unknown kind %q: choose from %s, or join distinct axes of one grid with hyphens", name, list(l.KindNames()))
	}
	if kind.axes = g.pick(names); !nests {
		slices.SortFunc(kind.axes, slowestFirst)
	}
	return kind, nil
}

// KindNames lists the names of Kinds.
func (l *Layout) KindNames() []string {
	names := make([]string, len(l.Kinds))
	for i, kind := range l.Kinds {
		names[i] = kind.Name
	}
	return names
}

// byTraffic orders the single axes by how much a slow link costs them. Tensor
// groups exchange activations in every layer; a pipeline only between stages.
var byTraffic = []string{"tp", "expert-tp", "sep", "cp", "ep", "sharding", "dp", "expert-dp", "pp"}

// Busy returns the kinds of one axis and more than one rank, the one that needs
// the fastest links first.
func (l *Layout) Busy() []Kind {
	var busy []Kind
	for _, name := range byTraffic {
		i := slices.IndexFunc(l.Kinds, func(k Kind) bool { return k.Name == name && k.Size() > 1 })
		if i >= 0 && !slices.ContainsFunc(busy, l.Kinds[i].SameGroups) {
			busy = append(busy, l.Kinds[i])
		}
	}
	return busy
}

// SameGroups reports whether two kinds vary the same axes, and so have the same groups.
func (k Kind) SameGroups(other Kind) bool {
	return slices.EqualFunc(k.axes, other.axes, func(a, b axis) bool { return a.size == b.size && a.stride == b.stride })
}

// IsTensor reports whether the kind's groups split single layers between them.
func (k Kind) IsTensor() bool { return k.Name == "tp" || k.Name == "expert-tp" }

// Busiest names the first of Busy, or dp in a world of one.
func (l *Layout) Busiest() string {
	if busy := l.Busy(); len(busy) > 0 {
		return busy[0].Name
	}
	return "dp"
}
