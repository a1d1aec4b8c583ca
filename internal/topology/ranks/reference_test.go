package ranks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// configure returns a Config from "FRAMEWORK WORLD SIZES".
func configure(tb testing.TB, text string) Config {
	tb.Helper()
	var c Config
	var sizes string
	if _, err := fmt.Sscan(text, &c.Framework, &c.World, &sizes); err != nil {
		tb.Fatal(err)
	}
	var err error
	if c.Factors, err = ParseSizes(sizes); err != nil {
		tb.Fatal(err)
	}
	return c
}

func (c Config) withMode(mode string, depth int) Config {
	c.Mode, c.Depth = mode, depth
	return c
}

func (c Config) withOrder(order string) Config {
	c.Order = order
	return c
}

func mustLayout(tb testing.TB, c Config) *Layout {
	tb.Helper()
	l, err := New(c)
	if err != nil {
		tb.Fatal(err)
	}
	return l
}

func mustKind(tb testing.TB, l *Layout, name string) Kind {
	tb.Helper()
	kind, err := l.Kind(name)
	if err != nil {
		tb.Fatal(err)
	}
	return kind
}

func allGroups(kind Kind) [][]int {
	var groups [][]int
	for group := range kind.Groups() {
		groups = append(groups, slices.Clone(group))
	}
	return groups
}

type reference struct {
	Config
	Sizes  Sizes
	Groups map[string][][]int
}

func TestEqualsTheFrameworksOwnTables(t *testing.T) {
	for _, framework := range []string{"colossalai", "deepspeed", "megatron", "paddle"} {
		data, err := os.ReadFile("testdata/" + framework + ".jsonl")
		if err != nil || len(data) == 0 {
			t.Fatalf("no table for %s: %v", framework, err)
		}
		for i, line := range slices.Collect(bytes.Lines(data)) {
			var want reference
			if err := json.Unmarshal(line, &want); err != nil {
				t.Fatal(err)
			}
			t.Run(fmt.Sprint(framework, "/", i+1), func(t *testing.T) {
				want.check(t, false)
				want.check(t, true)
			})
		}
	}
}

func (want reference) check(t *testing.T, inferDP bool) {
	for axis, size := range want.Sizes {
		if !inferDP || !strings.HasSuffix(axis, "dp") {
			want.Factors = append(want.Factors, Factor{axis, size})
		}
	}
	l := mustLayout(t, want.Config)
	for name, groups := range want.Groups {
		if !slices.Contains(l.KindNames(), name) {
			t.Errorf("kind %s is not among %v", name, l.KindNames())
		}
		if diff := cmp.Diff(groups, allGroups(mustKind(t, l, name))); diff != "" {
			t.Errorf("%s (dp inferred: %t) differs (-want +got):\n%s", name, inferDP, diff)
		}
	}
}

func TestColossalAI3D(t *testing.T) {
	l := mustLayout(t, configure(t, "colossalai 32 dp=2,pp=2,tp=8").withMode("3d", 0))
	for r := range 32 {
		for name, want := range map[string]int{
			"data": r / 16, "pipeline": r / 8 % 2, "model": r % 16, "tensor": r % 8,
			"3d-weight": r % 2, "3d-input": r / 2 % 2, "3d-output": r / 4 % 2,
		} {
			if got := mustKind(t, l, name).LocalRank(r); got != want {
				t.Errorf("rank %d has %s local rank %d, want %d", r, name, got, want)
			}
		}
	}
}

func TestRankZerosGroup(t *testing.T) {
	for _, c := range []struct {
		config Config
		kind   string
		want   []int
	}{
		{configure(t, "colossalai 32 pp=2,tp=8"), "dp", []int{0, 16}},
		{configure(t, "paddle 32 pp=2,mp=8"), "dp", []int{0, 16}},
		{configure(t, "Megatron-LM 32 pipeline=2,TP=8"), "dp", []int{0, 8}},
		{configure(t, "deepspeed 32 pipe=2,mp=8"), "dp", []int{0, 8}},
		// Megatron sorts a combined kind's ranks; Paddle nests them as the name does.
		{configure(t, "megatron 8 pp=2,tp=2"), "tp-pp", []int{0, 1, 4, 5}},
		{configure(t, "megatron 8 pp=2,tp=2"), "pp-tp", []int{0, 1, 4, 5}},
		{configure(t, "paddle 8 pp=2,tp=2"), "tp-pp", []int{0, 2, 1, 3}},
		{configure(t, "paddle 8 pp=2,tp=2").withOrder("['mp', 'dp', 'pp']"), "tp", []int{0, 4}},
		{configure(t, "megatron 8 pp=2,cp=2"), "model", []int{0, 1, 4, 5}},
		{configure(t, "megatron 16 tp=4,ep=2,expert_tp=2"), "tp-ep", []int{0, 1, 2, 3}},
		{configure(t, "megatron 16 tp=4,ep=2,etp=2"), "edp", []int{0, 4, 8, 12}},
		{configure(t, "megatron 16 tp=2,ep=2,pp=2"), "tp-ep-pp", []int{0, 1, 2, 3, 8, 9, 10, 11}},
		{configure(t, "colossalai 8 pp=2,tp=2").withMode("sequence", 0), "sequence-dp", []int{0, 1, 2, 3}},
		{configure(t, "colossalai 0 tp=8").withMode("2.5D", 2), "2.5d-xz", []int{0, 2, 4, 6}},
	} {
		if got := mustKind(t, mustLayout(t, c.config), c.kind).Group(0); !slices.Equal(got, c.want) {
			t.Errorf("%+v: the %s group is %v, want %v", c.config, c.kind, got, c.want)
		}
	}
}

func TestBusyPutsTensorFirstAndSkipsCopies(t *testing.T) {
	var names []string
	for _, kind := range mustLayout(t, configure(t, "megatron 32 tp=2,cp=2,pp=2,ep=8")).Busy() {
		names = append(names, kind.Name)
	}
	if want := []string{"tp", "cp", "ep", "dp", "pp"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}
