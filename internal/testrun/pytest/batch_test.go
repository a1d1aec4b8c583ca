package pytest

// python/tests runs the whole plugin with real pytest. The tests here cover its decisions.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

func shared(mib int64, seconds float64) runner.Known {
	return runner.Known{Measured: true, Rule: rules.Rule{Group: rules.Shared, MemoryMiB: mib, GPUs: 1, Seconds: seconds}}
}

// file returns tests named a0, a1 and so on, for a file named a.
func file(name string, count int, known runner.Known, fixtures ...fixtureUse) (tests []*test) {
	for i := range count {
		tests = append(tests, &test{listed: listed{Name: fmt.Sprint(name, i), File: name, Fixtures: fixtures}, Known: known})
	}
	return tests
}

func layout(batches []*batch) string {
	var parts []string
	for _, b := range batches {
		var names []string
		for _, t := range b.tests {
			names = append(names, t.Name)
		}
		parts = append(parts, strings.Join(names, " "))
	}
	return strings.Join(parts, " | ")
}

func TestBatches(t *testing.T) {
	model, device := fixtureUse{Name: "model"}, fixtureUse{Name: "device", Session: true}
	mixed := file("a", 4, shared(300, 0.01))
	mixed[1].Known = shared(9000, 0.01)
	for name, c := range map[string]struct {
		tests  []*test
		setups map[string]float64
		want   string
	}{
		"small tests share a batch":        {tests: file("a", 3, shared(300, 0.01)), want: "a0 a1 a2"},
		"a long file is split":             {tests: file("a", 3, shared(300, 60)), want: "a0 | a1 | a2"},
		"a large test goes apart":          {tests: mixed, want: "a0 a2 a3 | a1"},
		"new tests are spread":             {tests: file("a", 2, runner.Known{}), want: "a0 | a1"},
		"an untimed fixture may be costly": {tests: file("a", 3, runner.Known{}, model), want: "a0 a1 a2"},
		"a cheap fixture binds nothing":    {file("a", 2, shared(300, 60), model), map[string]float64{"model": 0.01}, "a0 | a1"},
		"a costly fixture is set up once":  {file("a", 4, shared(300, 60), model), map[string]float64{"model": 30}, "a0 a1 a2 a3"},
		"unless its tests are far longer":  {file("a", 4, shared(300, 60), model), map[string]float64{"model": 20}, "a0 a1 | a2 a3"},
		"every worker needs a common one":  {file("a", 2, shared(300, 60), device), map[string]float64{"device": 30}, "a0 | a1"},
		"a rare one joins files": {
			slices.Concat(file("a", 1, shared(300, 1), device), file("b", 2, shared(300, 0.01)), file("c", 1, shared(300, 1), device)),
			map[string]float64{"device": 30}, "a0 c0 | b0 b1",
		},
	} {
		if got := layout(formBatches(c.tests, c.setups, 2)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGroupsJoinThroughACommonTest(t *testing.T) {
	tests := newTests([]listed{
		{Name: "a", Groups: []string{"x"}}, {Name: "b", Groups: []string{"y"}}, {Name: "b"}, {Name: "c", Groups: []string{"y", "x"}},
	})
	if got, want := layout(formBatches(tests, nil, 8)), "a b c | b #2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABatchNeedsTheMostOfEachCard(t *testing.T) {
	tests := file("a", 2, shared(4000, 1))
	tests[1].Rule.GPUs, tests[1].Rule.MemoryMiB, tests[1].Rule.CardsMiB = 2, 2000, []int64{500, 2000}
	known := (&batch{tests: tests}).known(1)
	if diff := cmp.Diff([]int64{4000, 2000}, known.Rule.CardsMiB); diff != "" || known.Rule.Seconds != 2 || !known.Measured {
		t.Errorf("got %+v", known)
	}
	tests[0].Known = runner.Known{}
	if (&batch{tests: tests}).known(1).Measured {
		t.Error("a batch with a new test counts as measured")
	}
}

func TestMarkers(t *testing.T) {
	unmeasured := runner.Known{Rule: rules.Unmeasured()}
	for _, c := range []struct {
		marker listed
		known  runner.Known
		want   rules.Rule
	}{
		{listed{Memory: new("2GiB")}, unmeasured, rules.Rule{Group: rules.Shared, MemoryMiB: 2048, GPUs: 1}},
		{listed{Memory: new("2GiB"), GPUs: suite.AllCards}, shared(500, 0), rules.Rule{Group: rules.Shared, MemoryMiB: 2048, GPUs: 4}},
		{listed{GPUs: 8}, shared(500, 0), rules.Rule{Group: rules.Shared, MemoryMiB: 500, GPUs: 4}},
		{listed{Exclusive: true}, shared(500, 0), rules.Rule{Group: rules.Exclusive, GPUs: 1}},
		{listed{Exclusive: true}, unmeasured, rules.Rule{Group: rules.Exclusive, GPUs: rules.AllGPUs}},
		{listed{ReadsBudget: true}, shared(500, 0), rules.Rule{Group: rules.Shared, MemoryMiB: 500, GPUs: 1}},
		{listed{ReadsBudget: true, GPUs: 2}, unmeasured, rules.Rule{Group: rules.Exclusive, GPUs: 2}},
	} {
		marked := test{listed: c.marker, Known: c.known}
		if err := marked.applyMarker(4); err != nil || !marked.Measured || !marked.Rule.SameBinding(c.want) {
			t.Errorf("%+v: got %+v and %v, want %+v", c.marker, marked.Known, err, c.want)
		}
	}
}
