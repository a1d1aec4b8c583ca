package suite

import (
	"fmt"
	"slices"
	"strings"
)

// Fixtures names the CTest fixtures that a test takes part in.
type Fixtures struct {
	Setup, Cleanup, Required []string
}

// Support reports whether the test sets up or cleans up a fixture. Such a test runs in every
// selection and shard that needs the fixture.
func (f Fixtures) Support() bool { return len(f.Setup)+len(f.Cleanup) > 0 }

// Select returns the tests that keep accepts, and the setups and cleanups of the fixtures that they
// require, in their order. Dependencies on tests left out are dropped, as `ctest -R` drops them.
func Select(tests []Test, keep func(*Test) bool) []Test {
	support := map[string][]int{}
	for i := range tests {
		for _, fixture := range slices.Concat(tests[i].Fixtures.Setup, tests[i].Fixtures.Cleanup) {
			support[fixture] = append(support[fixture], i)
		}
	}
	chosen := make([]bool, len(tests))
	var choose func(int)
	choose = func(i int) {
		if chosen[i] {
			return
		}
		chosen[i] = true
		if tests[i].Disabled {
			return
		}
		for _, fixture := range tests[i].Fixtures.Required {
			members := support[fixture]
			delete(support, fixture)
			for _, member := range members {
				choose(member)
			}
		}
	}
	for i := range tests {
		if keep(&tests[i]) {
			choose(i)
		}
	}
	var selection []Test
	for i := range tests {
		if chosen[i] {
			selection = append(selection, tests[i])
		}
	}
	link(selection)
	return selection
}

// link drops dependencies on tests outside the list, and works out which ones must pass.
func link(tests []Test) {
	present := make(map[string]bool, len(tests))
	setups := map[string][]string{}
	for i := range tests {
		present[tests[i].Name] = true
		for _, fixture := range tests[i].Fixtures.Setup {
			setups[fixture] = append(setups[fixture], tests[i].Name)
		}
	}
	for i := range tests {
		t := &tests[i]
		t.Requires = nil
		if !t.Disabled {
			for _, fixture := range t.Fixtures.Required {
				t.Requires = append(t.Requires, setups[fixture]...)
			}
		}
		after := slices.DeleteFunc(slices.Concat(t.After, t.Requires), func(name string) bool { return !present[name] })
		t.After, t.Requires = sortedSet(after), sortedSet(t.Requires)
	}
}

func sortedSet(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkAcyclic names the tests of a dependency cycle, if there is one.
func checkAcyclic(tests []Test) error {
	unvisited := make(map[string][]string, len(tests))
	for i := range tests {
		unvisited[tests[i].Name] = tests[i].After
	}
	var path []string
	onPath := map[string]bool{}
	var visit func(string) error
	visit = func(name string) error {
		if onPath[name] {
			cycle := strings.Join(path[slices.Index(path, name):], " -> ")
			return fmt.Errorf("tests depend on each other in a cycle: %s -> %s", cycle, name)
		}
		after := unvisited[name]
		delete(unvisited, name)
		path, onPath[name] = append(path, name), true
		for _, next := range after {
			if err := visit(next); err != nil {
				return err
			}
		}
		path, onPath[name] = path[:len(path)-1], false
		return nil
	}
	for i := range tests {
		if err := visit(tests[i].Name); err != nil {
			return err
		}
	}
	return nil
}
