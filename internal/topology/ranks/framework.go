package ranks

import (
	"maps"
	"slices"
	"strings"
)

// framework is all that differs between the frameworks.
type framework struct {
	// axes are the factors of the world, slowest first, in the default order.
	axes []string
	// inferred is the axis that takes the ranks that the others leave, if one does.
	inferred string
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
	// combined are the framework's own names for kinds that vary several axes.
	combined map[string][]string
	splits   []split
	// underscores says that names are spelt as dp_shard is, and not as expert-dp is.
	underscores bool
	// userNamed says that the axes' names are the user's, and have no synonyms.
	userNamed bool
	// startsOwnRanks says that the program starts its workers itself, and so needs no launcher.
	startsOwnRanks bool
	// hint is added to the error for sizes that do not fit.
	hint string
}

var frameworks = map[string]*framework{
	"colossalai": {
		inferred: "dp",
		axes:     []string{"dp", "pp", "tp"},
		kinds:    []string{"dp", "pp", "tp", "model"},
		modes:    colossalModes,
	},
	"deepspeed": {
		inferred: "dp",
		axes:     []string{"pp", "dp", "tp"},
		kinds:    []string{"dp", "pp", "tp", "model"},
		aliases:  map[string]string{"mp": "tp"},
	},
	"megatron": {
		inferred:     "dp",
		axes:         []string{"pp", "dp", "cp", "tp"},
		expertAxes:   []string{"pp", "expert-dp", "ep", "expert-tp"},
		order:        "tp-cp-ep-dp-pp",
		fastestFirst: true,
		kinds:        []string{"dp", "pp", "tp", "cp", "tp-pp", "dp-cp", "tp-cp", "tp-dp", "tp-dp-cp"},
		aliases:      map[string]string{"etp": "expert-tp", "edp": "expert-dp", "context": "cp"},
	},
	"paddle": {
		inferred: "dp",
		axes:     []string{"dp", "pp", "sharding", "sep", "tp"},
		order:    "dp-pp-sharding-sep-tp",
		nests:    true,
		kinds:    []string{"dp", "pp", "sharding", "sep", "tp", "model", "dp-sep", "pp-tp"},
		aliases:  map[string]string{"mp": "tp"},
	},
	"sglang": {
		startsOwnRanks: true,
		inferred:       "dp",
		axes:           []string{"dp", "pp", "tp"},
		kinds:          []string{"dp", "pp", "tp"},
		splits: []split{
			{of: []string{"tp"}, axes: []string{"attn_dp", "attn_cp", "attn_tp"}, inferred: "attn_tp"},
			{of: []string{"tp"}, axes: []string{"moe_dp", "ep", "moe_tp"}, inferred: "moe_tp"},
		},
		aliases:     map[string]string{"moe_ep": "ep"},
		underscores: true,
		hint:        "with --enable-dp-attention, give SGLang's --dp-size as attn_dp: it divides tp and adds no ranks",
	},
	"torchtitan": {
		inferred: "dp_shard",
		axes:     []string{"pp", "dp_replicate", "dp_shard", "cp", "tp"},
		kinds:    []string{"pp", "dp_replicate", "dp_shard", "cp", "tp", "dp", "fsdp", "loss"},
		combined: map[string][]string{
			"dp": {"dp_replicate", "dp_shard"}, "batch": {"dp_replicate", "dp_shard"},
			"fsdp": {"dp_shard", "cp"}, "dp_shard_cp": {"dp_shard", "cp"},
			"loss": {"dp_replicate", "dp_shard", "cp"}, "dp_cp": {"dp_replicate", "dp_shard", "cp"},
		},
		splits:      []split{{of: []string{"dp_shard", "cp", "tp"}, axes: []string{"efsdp", "ep", "etp"}, inferred: "efsdp"}},
		aliases:     map[string]string{"data_parallel_replicate": "dp_replicate", "data_parallel_shard": "dp_shard", "expert_tensor_parallel": "etp"},
		underscores: true,
	},
	"vllm": {
		startsOwnRanks: true,
		inferred:       "dp",
		axes:           []string{"dp", "pp", "pcp", "tp"},
		kinds:          []string{"dp", "pp", "pcp", "tp", "ep"},
		combined:       map[string][]string{"ep": {"dp", "pcp", "tp"}},
		splits:         []split{{of: []string{"tp"}, axes: []string{"", "dcp"}}}, // vLLM has no name for the rest of tp.
		aliases:        map[string]string{"prefill_context_parallel": "pcp", "decode_context_parallel": "dcp"},
		underscores:    true,
	},
}

// frameworkAliases are other names that people give the frameworks.
var frameworkAliases = map[string]string{
	"megatron-lm": "megatron", "device-mesh": deviceMesh, "device_mesh": deviceMesh, "mesh": deviceMesh, "pytorch": deviceMesh, "torch": deviceMesh,
}

// expertKinds are Megatron's groups on its second grid, where tp means expert-tp.
var expertKinds = []string{"ep", "expert-tp", "expert-dp", "tp-ep", "tp-ep-pp"}

var longNames = map[string]string{
	"data": "dp", "pipeline": "pp", "pipe": "pp", "tensor": "tp",
	"data_parallel": "dp", "pipeline_parallel": "pp", "tensor_parallel": "tp", "context_parallel": "cp", "expert_parallel": "ep",
}

// StartsOwnRanks reports whether one process of the framework starts the job's other ranks, as vLLM's server does.
func (l *Layout) StartsOwnRanks() bool { return l.framework.startsOwnRanks }

// Frameworks lists the known frameworks.
func Frameworks() []string {
	names := append(slices.Collect(maps.Keys(frameworks)), deviceMesh)
	slices.Sort(names)
	return names
}

// axisName returns the usual name of an axis that a user sized. It also takes
// the framework's own option, such as tensor-parallel-size.
func (f *framework) axisName(written string) string {
	name := strings.ToLower(written)
	if !f.underscores {
		return f.canonical(strings.ReplaceAll(name, "_", "-"))
	}
	if name = strings.ReplaceAll(name, "-", "_"); !f.userNamed {
		name = strings.TrimSuffix(strings.TrimSuffix(name, "_size"), "_degree")
	}
	return f.canonical(name)
}

// canonical returns the usual name of an axis.
func (f *framework) canonical(name string) string {
	if f.userNamed {
		return name
	}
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
	for _, s := range f.splits {
		names = append(names, s.sized()...)
	}
	return names
}
