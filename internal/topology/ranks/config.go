package ranks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Config is a job's parallel configuration.
type Config struct {
	Framework string
	World     int      // 0 means the product of the sizes
	Factors   []Factor // a missing dp (torchtitan's dp_shard) is inferred; any other axis defaults to 1
	Mode      string   // ColossalAI's tensor mode
	Depth     int      // of mode 2.5d; 0 means 1
	Order     string   // Megatron's or Paddle's order of axes, as that framework writes it
}

// Sizes maps an axis to its size.
type Sizes map[string]int

// Error is a fault in a Config.
type Error struct {
	Field   string // the field at fault, in lower case
	Message string
}

func (e *Error) Error() string { return e.Field + ": " + e.Message }

func errorf(field, format string, args ...any) error {
	return &Error{Field: field, Message: fmt.Sprintf(format, args...)}
}

// normalize checks each field by itself, and returns the usual spellings.
func (c Config) normalize() (Config, *framework, error) {
	c.Framework = strings.ToLower(strings.TrimSpace(c.Framework))
	c.Framework = cmp.Or(frameworkAliases[c.Framework], c.Framework)
	f := frameworks[c.Framework]
	if c.Framework == deviceMesh {
		var err error
		if f, err = newMesh(c.Factors); err != nil {
			return c, nil, err
		}
	}
	switch {
	case c.Framework == "":
		return c, nil, errorf("framework", "missing: choose one of %s", list(Frameworks()))
	case f == nil:
		return c, nil, errorf("framework", "%q is not one of %s", c.Framework, list(Frameworks()))
	case c.World < 0:
		return c, nil, errorf("world", "%d is not a number of ranks", c.World)
	case c.World > MaxWorld:
		return c, nil, errorf("world", "%d ranks are beyond the limit of %d", c.World, MaxWorld)
	case c.World == 0 && (len(c.Factors) == 0 || slices.ContainsFunc(c.Factors, Factor.isInferred)):
		return c, nil, errorf("world", "missing: give the number of ranks, or every size")
	case c.Order != "" && f.order == "":
		return c, nil, errorf("order", "%s has one fixed order (slowest first: %s)", c.Framework, list(f.axes))
	}
	c.Mode = strings.ToLower(strings.TrimSpace(c.Mode))
	return c, f, c.checkMode(f)
}

func (c Config) checkMode(f *framework) error {
	m, known := f.modes[c.Mode]
	switch {
	case c.Mode != "" && f.modes == nil:
		return errorf("mode", "only colossalai has tensor modes, not %s", c.Framework)
	case c.Mode != "" && !known:
		return errorf("mode", "%q is not one of %s", c.Mode, list(slices.Sorted(maps.Keys(f.modes))))
	case c.Depth != 0 && !m.deep:
		return errorf("depth", "only colossalai's mode 2.5d has a depth")
	case c.Depth < 0 || c.Depth > MaxWorld:
		return errorf("depth", "%d is not between 1 and %d", c.Depth, MaxWorld)
	}
	return nil
}

// words splits an order or a kind at hyphens, commas, or the punctuation of a
// Python list, and returns the axes' usual names.
func (f *framework) words(text string) []string {
	fields := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && (r != '_' || !f.underscores)
	})
	var names []string
	for i := 0; i < len(fields); i++ {
		name := fields[i]
		if name == "expert" && !f.underscores && i+1 < len(fields) {
			i++
			name += "-" + f.canonical(fields[i])
		}
		names = append(names, f.canonical(name))
	}
	return names
}

func list(names []string) string { return strings.Join(names, ", ") }

func itoa(n int) string { return strconv.Itoa(n) }

// factors writes "dp 2 x pp 2 x tp 8".
func factors(sizes Sizes, names []string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = name + " " + itoa(sizes[name])
	}
	return strings.Join(parts, " x ")
}
