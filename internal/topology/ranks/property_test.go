package ranks

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// anyConfig draws a configuration that fits its world.
func anyConfig(t *rapid.T) Config {
	c := Config{Framework: rapid.SampledFrom(without(Frameworks(), deviceMesh)).Draw(t, "framework"), World: 1}
	f, sizes := frameworks[c.Framework], Sizes{}
	for _, axis := range f.axes {
		sizes[axis] = rapid.IntRange(1, 3).Draw(t, axis)
	}
	if f.modes != nil {
		c.Mode = rapid.SampledFrom([]string{"1d", "2d", "2.5d", "3d", "sequence"}).Draw(t, "mode")
		side := sizes["tp"]
		for range f.modes[c.Mode].sides[1:] {
			sizes["tp"] *= side
		}
		if c.Mode == "2.5d" {
			c.Depth = rapid.IntRange(1, 3).Draw(t, "depth")
			sizes["tp"] *= c.Depth
		}
	}
	c.World = product(sizes, f.axes)
	if f.expertAxes != nil {
		rest := c.World / sizes["pp"]
		sizes["ep"] = rapid.SampledFrom(divisors(rest)).Draw(t, "ep")
		sizes["expert-tp"] = rapid.SampledFrom(divisors(rest/sizes["ep"])).Draw(t, "expert-tp")
	}
	if f.order != "" {
		c.Order = strings.Join(rapid.Permutation(strings.Split(f.order, "-")).Draw(t, "order"), "-")
	}
	for _, axis := range present(sizes, f.sizeNames()) {
		c.Factors = append(c.Factors, Factor{axis, sizes[axis]})
	}
	return c
}

type failer interface{ Fatalf(string, ...any) }

// checkPartition also checks that every way to ask about a rank agrees with the list.
func checkPartition(t failer, kind Kind, world int) {
	seen, groups := make([]bool, world), allGroups(kind)
	if len(groups) != kind.Count() || kind.Count()*kind.Size() != world {
		t.Fatalf("%s: %d groups, of %d by %d, in a world of %d", kind.Name, len(groups), kind.Count(), kind.Size(), world)
	}
	for index, group := range groups {
		if len(group) != kind.Size() || index > 0 && group[0] <= groups[index-1][0] {
			t.Fatalf("%s: group %d is %v", kind.Name, index, group)
		}
		for local, rank := range group {
			if seen[rank] || kind.LocalRank(rank) != local || kind.Index(rank) != index || kind.First(rank) != group[0] {
				t.Fatalf("%s: rank %d is repeated, or is not local rank %d of group %d, %v", kind.Name, rank, local, index, group)
			}
			seen[rank] = true
		}
		if got := kind.Group(group[len(group)-1]); !slices.Equal(got, group) {
			t.Fatalf("%s: group %v is also %v", kind.Name, group, got)
		}
	}
}

func TestEveryKindPartitionsTheWorld(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, err := New(anyConfig(t))
		if err != nil {
			t.Fatal(err)
		}
		axes := rapid.Permutation(l.framework.axes).Draw(t, "axes")
		combined, err := l.Kind(strings.Join(axes[:rapid.IntRange(1, len(axes)).Draw(t, "count")], "-"))
		if err != nil {
			t.Fatal(err)
		}
		for _, kind := range append(l.Kinds, combined) {
			checkPartition(t, kind, l.World)
		}
	})
}

var (
	suggestedSizes  = regexp.MustCompile(`sizes that work with world \d+: (.*)`)
	suggestedWorlds = regexp.MustCompile(`world that works with these sizes: (.*)`)
)

func TestEverySuggestionWorks(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		c := anyConfig(rt)
		c.World, c.Order = rapid.IntRange(1, 500).Draw(rt, "world"), ""
		if rapid.Bool().Draw(rt, "infer dp") {
			c.Factors = slices.DeleteFunc(c.Factors, func(f Factor) bool { return f.Axis == "dp" })
		}
		if rapid.Bool().Draw(rt, "stray") {
			c.Factors = append(c.Factors, Factor{rapid.SampledFrom([]string{"tp", "xp"}).Draw(rt, "axis"), 2})
		}
		_, err := New(c)
		if err == nil {
			return
		}
		tried := suggestionsIn(t, c, err.Error())
		// No tp of mode 2.5d fits a world that its depth does not divide.
		if len(tried) == 0 && c.World%max(c.Depth, 1) == 0 {
			rt.Fatalf("no suggestion in: %v", err)
		}
		for _, next := range tried {
			if _, refusal := New(next); refusal != nil {
				rt.Fatalf("%v\nbut then: %v", err, refusal)
			}
		}
	})
}

func suggestionsIn(t *testing.T, c Config, message string) []Config {
	var all []Config
	if match := suggestedSizes.FindStringSubmatch(message); match != nil {
		for sizes := range strings.SplitSeq(match[1], " or ") {
			next := c
			next.Factors = configure(t, "any 1 "+sizes).Factors
			all = append(all, next)
		}
	}
	if match := suggestedWorlds.FindStringSubmatch(message); match != nil {
		for world := range strings.SplitSeq(match[1], " or ") {
			next := c
			next.World = configure(t, "any "+world+" tp=1").World
			all = append(all, next)
		}
	}
	return all
}

func FuzzNew(f *testing.F) {
	f.Add("megatron", 48, "tp=4,cp=2,pp=2,ep=6,expert-tp=1", "", 0, "tp-cp-ep-dp-pp", "tp-ep")
	f.Add("colossalai", 24, "tp=12", "2.5d", 3, "", "2.5d-xz")
	f.Add("paddle", 720720, "tp=17,sep=19,sharding=23,pp=29", "", 0, "['dp','mp']", "expert")
	f.Fuzz(func(t *testing.T, framework string, world int, sizes, mode string, depth int, order, name string) {
		factors, err := ParseSizes(sizes)
		if err != nil {
			return
		}
		l, err := New(Config{Framework: framework, World: world, Factors: factors, Mode: mode, Depth: depth, Order: order})
		if err != nil || l.World > 2000 {
			return
		}
		kinds := l.Kinds
		if kind, err := l.Kind(name); err == nil {
			kinds = append(kinds, kind)
		}
		for _, kind := range kinds {
			checkPartition(t, kind, l.World)
		}
	})
}
