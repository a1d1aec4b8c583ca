package cache

// GoogleTest prints a parameter that it cannot format as its bytes or its address, and CTest puts
// that into the test's name:
//
//	Sizes/Conv.Runs/16-byte object <60-A3 4B-00 00-00 00-00 03-00 00-00 00-00 00-00>
//
// Pointers and padding change at each link. Such tests are filed under their name without the bytes,
// and those that then have the same name are told apart by their order in the suite.

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var unstableText = regexp.MustCompile(`(-byte object <)[0-9A-F .-]*|\b(0x)[0-9a-f]{6,16}\b`)

// StableName returns a name without the parts that change at each link.
func StableName(name string) string {
	if !strings.Contains(name, "-byte object <") && !strings.Contains(name, "0x") {
		return name
	}
	return unstableText.ReplaceAllString(name, "$1$2")
}

// followRenames files the history of tests whose names have changed under their new names, which
// are given in the suite's order. It returns the position of each name among its namesakes.
func (b *bucket) followRenames(names []string, suite string) (positions map[string]int) {
	listed, positions := map[string][]string{}, map[string]int{}
	for _, name := range names {
		if stable := StableName(name); stable != name {
			positions[name] = len(listed[stable])
			listed[stable] = append(listed[stable], name)
		}
	}
	if len(listed) == 0 {
		return nil
	}
	former := map[string][]string{}
	for name := range b.lines {
		if _, current := positions[name]; current {
			continue
		}
		if stable := StableName(name); listed[stable] != nil {
			if e := b.summary(name); e != nil && e.membership(suite) != nil {
				former[stable] = append(former[stable], name)
			}
		}
	}
	for stable, old := range former {
		fresh := slices.DeleteFunc(listed[stable], func(name string) bool { return b.lines[name] != nil })
		if len(fresh) != len(old) {
			continue // Parameters were added, removed or filtered out, so the order proves nothing.
		}
		slices.SortFunc(old, func(x, y string) int {
			return cmp.Or(b.summary(x).Position-b.summary(y).Position, cmp.Compare(x, y))
		})
		for i, name := range fresh {
			b.rename(old[i], name)
		}
	}
	return positions
}
