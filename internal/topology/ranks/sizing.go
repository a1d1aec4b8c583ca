package ranks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// sizing decides whether sizes fit a world.
type sizing struct {
	framework *framework
	mode      string
	depth     int
}

// problem says why the given sizes do not fit the world, or returns "".
func (s sizing) problem(world int, given Sizes) string {
	if problem := gridProblem(world, given, s.framework.axes, s.framework.inferred); problem != "" {
		return problem
	}
	for _, split := range s.framework.splits {
		if problem := split.problem(s.complete(world, given), given); problem != "" {
			return problem
		}
	}
	if m, tp := s.framework.modes[s.mode], cmp.Or(given["tp"], 1); !s.fitsMode(tp) {
		return fmt.Sprintf("mode %s needs tp to be %s, but world %d = %s",
			s.mode, m.shape(s.depth), world, factors(s.complete(world, given), s.framework.axes))
	}
	if s.framework.expertAxes == nil {
		return ""
	}
	if problem := gridProblem(world, withExpertTensor(given), s.framework.expertAxes, "expert-dp"); problem != "" {
		return "in the expert grid, " + problem
	}
	return ""
}

func (s sizing) fitsMode(tp int) bool {
	_, fits := s.framework.modes[s.mode].side(tp, s.depth)
	return fits
}

func gridProblem(world int, given Sizes, axes []string, inferred string) string {
	total := product(given, axes)
	infers := inferred != "" && given[inferred] == 0
	if total == world || infers && world%total == 0 {
		return ""
	}
	equation := fmt.Sprintf("%s = %d", factors(given, present(given, axes)), total)
	if total > MaxWorld {
		equation = fmt.Sprintf("%s, which is over %d", factors(given, present(given, axes)), MaxWorld)
	}
	if infers {
		return fmt.Sprintf("world %d is not divisible by %s", world, equation)
	}
	return fmt.Sprintf("world %d does not equal %s", world, equation)
}

// complete adds the inferred and default sizes to given sizes that fit.
func (s sizing) complete(world int, given Sizes) Sizes {
	sizes := maps.Clone(given)
	if name := s.framework.inferred; name != "" && sizes[name] == 0 {
		sizes[name] = world / product(given, s.framework.axes)
	}
	if axes := s.framework.expertAxes; axes != nil {
		if sizes = withExpertTensor(sizes); sizes["expert-dp"] == 0 {
			sizes["expert-dp"] = world / product(sizes, axes)
		}
	}
	for _, name := range s.framework.sizeNames() {
		sizes[name] = cmp.Or(sizes[name], 1)
	}
	for _, split := range s.framework.splits {
		if split.inferred != "" {
			sizes[split.inferred] = product(sizes, split.of) / product(given, split.axes)
		}
	}
	return sizes
}

// withExpertTensor applies Megatron's default: expert-tp is tp.
func withExpertTensor(given Sizes) Sizes {
	sizes := maps.Clone(given)
	sizes["expert-tp"] = cmp.Or(given["expert-tp"], given["tp"], 1)
	return sizes
}

// product multiplies the sizes that are present. It stops just above MaxWorld,
// so it cannot overflow.
func product(sizes Sizes, names []string) int {
	total := 1
	for _, name := range names {
		total = min(total*cmp.Or(sizes[name], 1), MaxWorld+1)
	}
	return total
}

func present(sizes Sizes, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return sizes[name] == 0 })
}
