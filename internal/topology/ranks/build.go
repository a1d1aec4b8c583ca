package ranks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// New lays out a job's ranks. Its error is an *Error; for sizes that do not fit
// it gives every factor, and the nearest sizes that do.
func New(config Config) (*Layout, error) {
	c, f, err := config.normalize()
	if err != nil {
		return nil, err
	}
	s := sizing{framework: f, mode: c.Mode, depth: max(c.Depth, 1)}
	given, err := s.read(c.World, c.Factors)
	if err != nil {
		return nil, err
	}
	if c.World == 0 {
		if c.World = product(given, f.axes); c.World > MaxWorld {
			return nil, errorf("sizes", "%s is beyond the limit of %d ranks", factors(given, present(given, f.axes)), MaxWorld)
		}
	}
	if problem := s.problem(c.World, given); problem != "" {
		return nil, errorf("sizes", "%s%s", problem, s.advice(c.World, given))
	}
	c.Order = cmp.Or(c.Order, f.order)
	l := &Layout{Config: c, Sizes: s.complete(c.World, given), framework: f}
	if err := l.arrange(); err != nil {
		return nil, err
	}
	return l, l.addKinds(given)
}

// arrange builds the grids in the configured order.
func (l *Layout) arrange() error {
	f := l.framework
	size := func(name string) int { return l.Sizes[name] }
	if f.order == "" {
		l.grid = newGrid(f.axes, size)
		return nil
	}
	order, err := l.readOrder()
	if err != nil {
		return err
	}
	for _, name := range f.words(f.order) {
		if !slices.Contains(order, name) {
			order = append(order, name)
		}
	}
	if f.fastestFirst {
		slices.Reverse(order)
	}
	l.grid = newGrid(within(order, f.axes), size)
	if f.expertAxes != nil {
		l.expert = newGrid(within(onExpertGrid(order), f.expertAxes), size)
		l.Caveat = l.expertCaveat()
	}
	return nil
}

// readOrder returns the axes that the order names. It may leave out those of size 1.
func (l *Layout) readOrder() ([]string, error) {
	known, order := l.framework.words(l.framework.order), l.framework.words(l.Order)
	for i, name := range order {
		if !slices.Contains(known, name) {
			return nil, errorf("order", "unknown axis %q in %s; the default order of %s is %s", name, l.Order, l.Framework, l.framework.order)
		}
		if slices.Contains(order[:i], name) {
			return nil, errorf("order", "axis %s is repeated in %s; the default order of %s is %s", name, l.Order, l.Framework, l.framework.order)
		}
	}
	for _, name := range known {
		sized := name
		if name == "dp" && l.Sizes[name] == 1 && l.HasExperts() {
			sized = "expert-dp"
		} else if name == "tp" && l.Sizes[name] == 1 && l.HasExperts() {
			sized = "expert-tp"
		}
		if l.Sizes[sized] > 1 && !slices.Contains(order, name) {
			return nil, errorf("order", "%s leaves out %s, but %s is %d; the default order of %s is %s",
				l.Order, name, sized, l.Sizes[sized], l.Framework, l.framework.order)
		}
	}
	l.Order = strings.Join(order, "-")
	return order, nil
}

// HasExperts reports whether the job uses Megatron's second grid.
func (l *Layout) HasExperts() bool {
	return l.framework.expertAxes != nil && (l.Sizes["ep"] > 1 || l.Sizes["expert-tp"] != l.Sizes["tp"])
}

// expertCaveat applies the checks of Megatron's initialize_model_parallel,
// which builds the expert grid even for a dense model.
func (l *Layout) expertCaveat() string {
	pipeline := []string{"pp"}
	switch {
	case l.Sizes["expert-dp"] > 1 && !strings.Contains(l.Order, "dp"):
		return fmt.Sprintf("order %s leaves out dp, which Megatron-LM requires because the expert grid's dp is %d", l.Order, l.Sizes["expert-dp"])
	case l.Sizes["pp"] == 1:
		return ""
	case !strings.HasSuffix(l.Order, "pp") && l.Sizes["dp"] != l.Sizes["expert-dp"]:
		return fmt.Sprintf("order %s does not end with pp, so Megatron-LM requires dp (%d) to equal the expert grid's dp (%d)",
			l.Order, l.Sizes["dp"], l.Sizes["expert-dp"])
	case !slices.Equal(l.grid.pick(pipeline), l.expert.pick(pipeline)):
		return fmt.Sprintf("order %s gives the expert grid other pipeline groups than the dense grid, which Megatron-LM refuses", l.Order)
	}
	return ""
}

func (l *Layout) addKinds(given Sizes) error {
	names := l.framework.kinds
	if l.HasExperts() || len(present(given, []string{"expert-tp", "expert-dp"})) > 0 {
		names = slices.Concat(names, expertKinds)
	}
	for _, name := range names {
		if l.Framework == "colossalai" && name == "pp" && l.Sizes["pp"] == 1 {
			continue // ColossalAI builds no pipeline groups then.
		}
		kind, err := l.Kind(name)
		if err != nil {
			return err
		}
		l.Kinds = append(l.Kinds, kind)
	}
	l.Kinds = slices.Concat(l.Kinds, l.modeKinds(), l.splitKinds(given))
	return nil
}

func within(names, allowed []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(allowed, name) })
}

func onExpertGrid(names []string) []string {
	renamed := slices.Clone(names)
	for i, name := range renamed {
		if name == "tp" || name == "dp" {
			renamed[i] = "expert-" + name
		}
	}
	return renamed
}
