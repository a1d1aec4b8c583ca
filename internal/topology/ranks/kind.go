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
	case f.combined[kind.Name] != nil:
		names = f.combined[kind.Name]
	case kind.Name == "model" && f.inferred == "dp" && !f.userNamed:
		names, nests = without(f.axes, "dp"), false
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

// tensorKinds split single layers, and so exchange activations in every one.
var tensorKinds = []string{"tp", "tensor", "tensor_parallel", "expert-tp", "etp", "attn_tp", "moe_tp"}

// byTraffic orders the kinds by how much a slow link costs them. A pipeline
// comes last, because it sends data only between stages.
var byTraffic = slices.Concat(tensorKinds, []string{
	"dcp", "sep", "cp", "pcp", "attn_cp", "ep", "sharding", "dp_shard", "efsdp", "dp_replicate", "dp", "attn_dp", "moe_dp", "expert-dp", "pp",
})

// Busy returns the kinds that vary a single axis and have more than one rank. They are
// sorted by their traffic, so the kind that needs the fastest links is first.
func (l *Layout) Busy() []Kind {
	names := byTraffic
	if l.framework.userNamed { // A mesh's fastest axes are meant to have the fastest links.
		names = slices.Clone(tensorKinds)
		for _, a := range slices.Backward(l.grid) {
			names = append(names, a.name)
		}
	} else if attention := l.Sizes["attn_tp"]; attention > 0 && max(attention, l.Sizes["moe_tp"]) < l.Sizes["tp"] {
		names = without(names, "tp") // SGLang splits no layer across the whole of such a group.
	}
	var busy []Kind
	for _, name := range names {
		i := slices.IndexFunc(l.Kinds, func(k Kind) bool { return k.Name == name && len(k.axes) == 1 })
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
func (k Kind) IsTensor() bool { return slices.Contains(tensorKinds, k.Name) }

// Busiest names the first of Busy, or of Kinds in a world of one.
func (l *Layout) Busiest() string {
	if busy := l.Busy(); len(busy) > 0 {
		return busy[0].Name
	}
	return l.Kinds[0].Name
}
