package links

import (
	"strconv"
	"strings"
)

// Set is a set of CPU or NUMA node numbers, in ascending order. Empty means unknown.
type Set []Range

// Range is the numbers from First to Last, both included.
type Range struct{ First, Last int }

// ParseSet reads an ascending list such as "0-23,48-71". It returns nil for anything
// else, since affinity is optional wherever it appears.
func ParseSet(text string) Set {
	var set Set
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 20)
		last, err2 := strconv.ParseUint(to, 10, 20)
		if err1 != nil || err2 != nil || last < first || len(set) > 0 && int(first) <= set[len(set)-1].Last {
			return nil
		}
		set = append(set, Range{int(first), int(last)})
	}
	return set
}

// Add returns the set with n, which must be above every number in it.
func (s Set) Add(n int) Set {
	if last := len(s) - 1; last >= 0 && s[last].Last == n-1 {
		s[last].Last = n
		return s
	}
	return append(s, Range{n, n})
}

// Overlaps reports whether the sets share a number.
func (s Set) Overlaps(other Set) bool {
	for len(s) > 0 && len(other) > 0 {
		switch {
		case s[0].Last < other[0].First:
			s = s[1:]
		case other[0].Last < s[0].First:
			other = other[1:]
		default:
			return true
		}
	}
	return false
}

// String writes the set as ParseSet reads it.
func (s Set) String() string {
	parts := make([]string, len(s))
	for i, r := range s {
		parts[i] = strconv.Itoa(r.First)
		if r.Last > r.First {
			parts[i] += "-" + strconv.Itoa(r.Last)
		}
	}
	return strings.Join(parts, ",")
}
