package bandwidth

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Test is what a kernel does to a chunk.
type Test string

// The tests. A copy moves the first half of a chunk onto the second.
const (
	Read         Test = "read"
	Write        Test = "write"
	Copy         Test = "copy"
	StridedRead  Test = "rread"
	StridedWrite Test = "rwrite"
	StridedCopy  Test = "rcopy"
	// DriverCopy is the driver's own copy, which every run measures beside Copy.
	DriverCopy Test = "driver-copy"
)

// Plain returns Read, Write or Copy: the test's effect on memory, whatever its order of access.
func (t Test) Plain() Test {
	switch t {
	case StridedRead:
		return Read
	case StridedWrite:
		return Write
	case StridedCopy, DriverCopy:
		return Copy
	default:
		return t
	}
}

// Strided reports whether the test visits elements out of order.
func (t Test) Strided() bool { return t != t.Plain() && t != DriverCopy }

// Mode is how a test is spread over the chunks.
type Mode string

// The modes.
const (
	Sequential  Mode = "seq" // one chunk at a time
	Concurrent  Mode = "con" // a kernel for each chunk, on several streams
	Distributed Mode = "dis" // one kernel, whose blocks are split among the chunks
)

// Pool is how many blocks a launch has.
type Pool string

// The pools.
const (
	AutoBlocks   Pool = "auto" // as the tuning pass chose
	SingleBlock  Pool = "sb"
	SharedBlocks Pool = "mb" // multiprocessors divided by chunks
	AllBlocks    Pool = "ab" // one for each multiprocessor
	CustomBlocks Pool = "cb"
)

// Kind is the element that a thread loads or stores.
type Kind string

// The kinds.
const (
	Char  Kind = "char"
	Int   Kind = "int"
	Ulong Kind = "ulong"
	Int4  Kind = "int4"
)

// Width returns the element's size in bytes.
func (k Kind) Width() int {
	return map[Kind]int{Char: 1, Int: 4, Ulong: 8, Int4: 16}[k]
}

// Choices are the words that a list flag takes.
type Choices[T ~string] struct {
	Names   []T
	All     []T // what "all" means, if not every name
	Aliases map[string]T
	None    bool // whether "none" is allowed
}

// The words of each list flag.
var (
	Tests = Choices[Test]{Names: []Test{Read, Write, Copy, StridedRead, StridedWrite, StridedCopy}, None: true}
	Modes = Choices[Mode]{
		Names:   []Mode{Sequential, Concurrent, Distributed},
		Aliases: map[string]Mode{"sequential": Sequential, "concurrent": Concurrent, "distributed": Distributed},
	}
	Pools = Choices[Pool]{
		Names: []Pool{AutoBlocks, SingleBlock, SharedBlocks, AllBlocks, CustomBlocks},
		All:   []Pool{AutoBlocks, SingleBlock, SharedBlocks, AllBlocks},
	}
	Kinds = Choices[Kind]{
		Names:   []Kind{Char, Int, Ulong, Int4},
		Aliases: map[string]Kind{"int8_t": Char, "int32_t": Int, "uint64_t": Ulong, "size_t": Ulong},
	}
)

// Words splits the values of a repeated flag at commas and white space.
func Words(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, " "), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Parse reads the values of a repeated flag, in any letter case. It keeps their order and drops repeats.
func (c Choices[T]) Parse(values []string) ([]T, error) {
	words := Words(values)
	if len(words) == 0 {
		return nil, fmt.Errorf("the list is empty: use %s", c)
	}
	if c.None && len(words) == 1 && strings.EqualFold(words[0], "none") {
		return nil, nil
	}
	var chosen []T
	for _, word := range words {
		meant := c.meaning(strings.ToLower(word))
		if meant == nil {
			return nil, fmt.Errorf("%q is unknown: use %s", word, c)
		}
		for _, choice := range meant {
			if !slices.Contains(chosen, choice) {
				chosen = append(chosen, choice)
			}
		}
	}
	return chosen, nil
}

func (c Choices[T]) meaning(word string) []T {
	alias, isAlias := c.Aliases[word]
	switch {
	case isAlias:
		return []T{alias}
	case slices.Contains(c.Names, T(word)):
		return []T{T(word)}
	case word != "all":
		return nil
	case c.All != nil:
		return c.All
	}
	return c.Names
}

// String lists the words, for help and errors.
func (c Choices[T]) String() string {
	var text strings.Builder
	for _, name := range c.Names {
		text.WriteString(string(name) + ", ")
	}
	if c.None {
		return text.String() + "all, or none alone"
	}
	return text.String() + "or all"
}
