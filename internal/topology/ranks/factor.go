package ranks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Factor is the size of one axis, as a user wrote it.
type Factor struct {
	Axis string
	Size int
}

// Inferred is the size that torchtitan writes for "whatever the world leaves".
const Inferred = -1

func (f Factor) isInferred() bool { return f.Size == Inferred }

// ParseSizes reads a list such as "dp=2,pp=2,tp=8". New checks the names.
func ParseSizes(text string) ([]Factor, error) {
	var all []Factor
	text = strings.NewReplacer(" = ", "=", " =", "=", "= ", "=").Replace(strings.Join(strings.Fields(text), " "))
	for _, entry := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		name, value, _ := strings.Cut(entry, "=")
		size, err := strconv.Atoi(value)
		if err != nil || name == "" {
			return nil, errorf("sizes", "%q is not an axis and a whole number, such as tp=8", entry)
		}
		all = append(all, Factor{name, size})
	}
	return all, nil
}

// read gives the factors' axes their usual names. The world may be 0.
func (s sizing) read(world int, written []Factor) (Sizes, error) {
	sizes, total := Sizes{}, 1
	var strays []Factor
	var parts []string
	for _, f := range written {
		name := s.framework.axisName(f.Axis)
		if f.isInferred() && name == s.framework.inferred {
			continue
		}
		if f.Size < 1 || f.Size > MaxWorld {
			return nil, errorf("sizes", "%s is %d, but a size is between 1 and the limit of %d", f.Axis, f.Size, MaxWorld)
		}
		if sizes[name] > 0 || !slices.Contains(s.framework.sizeNames(), name) {
			strays = append(strays, Factor{name, f.Size})
		} else {
			sizes[name] = f.Size
		}
		parts, total = append(parts, f.Axis+" "+itoa(f.Size)), min(total*f.Size, MaxWorld)
	}
	if len(strays) == 0 {
		return sizes, nil
	}
	fault := fmt.Sprintf("unknown axis %q", strays[0].Axis)
	if sizes[strays[0].Axis] > 0 {
		fault = fmt.Sprintf("axis %s is repeated", strays[0].Axis)
	}
	world = cmp.Or(world, total)
	return nil, errorf("sizes", "%s in %s; give each of these at most once: %s%s",
		fault, strings.Join(parts, " x "), list(s.framework.sizeNames()), s.sizesLine(world, s.guessAxes(world, sizes, strays[0])))
}

// guessAxes guesses what a repeated or unknown axis was meant to be, and returns
// the guesses that fit the world.
func (s sizing) guessAxes(world int, sizes Sizes, stray Factor) []Sizes {
	var guesses []Factor
	if first := sizes[stray.Axis]; first > 0 {
		guesses = append(guesses, Factor{stray.Axis, first}, stray)
	}
	for _, name := range s.framework.axes {
		if sizes[name] == 0 {
			guesses = append(guesses, Factor{name, stray.Size})
		}
	}
	var fitting []Sizes
	for _, guess := range guesses {
		next := maps.Clone(sizes)
		if next[guess.Axis] = guess.Size; s.problem(world, next) != "" {
			continue
		}
		next[s.framework.inferred] = s.complete(world, next)[s.framework.inferred]
		if len(fitting) < suggestions && !slices.ContainsFunc(fitting, func(other Sizes) bool { return maps.Equal(other, next) }) {
			fitting = append(fitting, next)
		}
	}
	if len(fitting) == 0 {
		return s.nearestSizes(world, sizes)
	}
	return fitting
}
