package suite

import (
	"slices"
	"strings"
)

// Units groups the tests that cannot be parted: those joined by DEPENDS. Setups and cleanups that
// other tests pull in belong to no unit, since Part repeats them wherever they are required. The
// units' order owes nothing to the order of the list.
func Units(tests []Test) [][]*Test {
	pulledIn := map[string]bool{}
	for _, t := range Select(tests, func(t *Test) bool { return !t.Fixtures.Support() }) {
		pulledIn[t.Name] = t.Fixtures.Support()
	}
	neighbours := map[string][]*Test{}
	byName := index(tests)
	var own []*Test
	for i := range tests {
		if t := &tests[i]; !pulledIn[t.Name] {
			own = append(own, t)
			for _, name := range t.After {
				if !pulledIn[name] {
					neighbours[t.Name], neighbours[name] = append(neighbours[t.Name], byName[name]), append(neighbours[name], t)
				}
			}
		}
	}
	slices.SortFunc(own, func(a, b *Test) int { return strings.Compare(a.Name, b.Name) })
	var units [][]*Test
	seen := map[*Test]bool{}
	for _, t := range own {
		if unit := reach(t, neighbours, seen); len(unit) > 0 {
			units = append(units, unit)
		}
	}
	return units
}

// reach returns the tests joined to from that are not yet seen.
func reach(from *Test, neighbours map[string][]*Test, seen map[*Test]bool) []*Test {
	var unit []*Test
	for pending := []*Test{from}; len(pending) > 0; pending = pending[1:] {
		if t := pending[0]; !seen[t] {
			seen[t], unit, pending = true, append(unit, t), append(pending, neighbours[t.Name]...)
		}
	}
	return unit
}

// Part returns the tests of some units, with their fixtures and all that those depend on. A cleanup
// follows the users of its fixture, but does not bring them along.
func Part(tests []Test, units [][]*Test) []Test {
	wanted, byName := map[string]bool{}, index(tests)
	for _, t := range slices.Concat(units...) {
		wanted[t.Name] = true
	}
	for {
		part, known := Select(tests, func(t *Test) bool { return wanted[t.Name] }), len(wanted)
		for i := range part {
			for _, name := range byName[part[i].Name].After {
				if !part[i].cleansUpAfter(byName[name]) {
					wanted[name] = true
				}
			}
		}
		if len(wanted) == known {
			return part
		}
	}
}

func (t *Test) cleansUpAfter(other *Test) bool {
	return slices.ContainsFunc(t.Fixtures.Cleanup, func(fixture string) bool { return slices.Contains(other.Fixtures.Required, fixture) })
}

func index(tests []Test) map[string]*Test {
	byName := make(map[string]*Test, len(tests))
	for i := range tests {
		byName[tests[i].Name] = &tests[i]
	}
	return byName
}
