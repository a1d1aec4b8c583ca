package ranks

import (
	"maps"
	"slices"
)

// framework is all that differs between the frameworks.
type framework struct {
	// axes are the factors of the world, slowest first, in the default order.
	axes []string
	// expertAxes are Megatron's second grid over the same ranks.
	expertAxes []string
	// order is the default of a framework that lets users choose, as they write it.
	order        string
	fastestFirst bool
	// nests says that a combined kind nests its axes in the order it names them.
	// Otherwise a group's ranks ascend.
	nests   bool
	kinds   []string
	aliases map[string]string
	modes   map[string]mode
}

var frameworks = map[string]*framework{
	"colossalai": {
		axes:  []string{"dp", "pp", "tp"},
		kinds: []string{"dp", "pp", "tp", "model"},
		modes: colossalModes,
	},
	"deepspeed": {
		axes:    []string{"pp", "dp", "tp"},
		kinds:   []string{"dp", "pp", "tp", "model"},
		aliases: map[string]string{"mp": "tp"},
	},
	"megatron": {
		axes:         []string{"pp", "dp", "cp", "tp"},
		expertAxes:   []string{"pp", "expert-dp", "ep", "expert-tp"},
		order:        "tp-cp-ep-dp-pp",
		fastestFirst: true,
		kinds:        []string{"dp", "pp", "tp", "cp", "tp-pp", "dp-cp", "tp-cp", "tp-dp", "tp-dp-cp"},
		aliases:      map[string]string{"etp": "expert-tp", "edp": "expert-dp", "context": "cp"},
	},
	"paddle": {
		axes:    []string{"dp", "pp", "sharding", "sep", "tp"},
		order:   "dp-pp-sharding-sep-tp",
		nests:   true,
		kinds:   []string{"dp", "pp", "sharding", "sep", "tp", "model", "dp-sep", "pp-tp"},
		aliases: map[string]string{"mp": "tp"},
	},
}

// expertKinds are Megatron's groups on its second grid, where tp means expert-tp.
var expertKinds = []string{"ep", "expert-tp", "expert-dp", "tp-ep", "tp-ep-pp"}

var longNames = map[string]string{"data": "dp", "pipeline": "pp", "pipe": "pp", "tensor": "tp"}

// Frameworks lists the known frameworks.
func Frameworks() []string { return slices.Sorted(maps.Keys(frameworks)) }

// canonical returns the usual name of an axis.
func (f *framework) canonical(name string) string {
	for _, aliases := range []map[string]string{f.aliases, longNames} {
		if usual, ok := aliases[name]; ok {
			return usual
		}
	}
	return name
}

// sizeNames lists the axes that a user can size.
func (f *framework) sizeNames() []string {
	names := slices.Clone(f.axes)
	for _, name := range f.expertAxes {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
