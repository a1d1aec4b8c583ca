package rulegen

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

func TestABudgetForEachCard(t *testing.T) {
	onCards := func(peaks ...int64) profile.Test {
		test := measured(peaks[0], len(peaks), 0)
		test.CardsMiB = peaks
		return test
	}
	split, _ := derive(t, onCards(6000, 130, 130), rules.Rule{}, "")
	raised := onCards(6000, 130)
	*raised.PeakMiB = 7000
	for name, c := range map[string]struct {
		test     profile.Test
		previous rules.Rule
		want     string
	}{
		"a context on every card": {onCards(6000, 130, 130), rules.Rule{}, "shared, 6304MiB,160MiB,160MiB on its 3 cards"},
		"noise":                   {onCards(6200, 158, 100), split, "shared, 6304MiB,160MiB,160MiB on its 3 cards"},
		"one card grows":          {onCards(6000, 900, 130), split, "shared, 6304MiB,960MiB,160MiB on its 3 cards"},
		"nearly even":             {onCards(6000, 5000), rules.Rule{}, "shared, 6304 MiB on each of 2 cards"},
		"a peak raised by hand":   {raised, rules.Rule{}, "shared, 7360 MiB on each of 2 cards"},
	} {
		if rule, _ := derive(t, c.test, c.previous, ""); Describe(rule) != c.want {
			t.Errorf("%s: got %s, want %s", name, Describe(rule), c.want)
		}
	}
}

// sharded returns the entry of a test whose shards each ran once with these peaks.
func sharded(peaks ...int64) profile.Test {
	var records []*record.Record
	for i, peak := range peaks {
		r := &record.Record{Test: "t", Shard: i + 1, Shards: len(peaks), Passed: true, Method: record.ByDevice, Start: time.Unix(1e9, 0)}
		r.Cards = []record.Card{{PeakMiB: &peak, Touched: peak > 0}}
		r.Cards[0].Name, r.Cards[0].CapacityMiB = "card", 16_000
		records = append(records, r)
	}
	return profile.Of(records)
}

func TestARuleForEachShard(t *testing.T) {
	first, _ := derive(t, sharded(200, 9000, 0, 200), rules.Rule{}, "")
	for name, c := range map[string]struct {
		test            profile.Test
		previous        rules.Rule
		overrides, want string
	}{
		"uneven":          {sharded(200, 9000, 0, 200), rules.Rule{}, "", "shared:1:224,shared:1:9472,cpu:0:0,shared:1:224"},
		"noise":           {sharded(220, 9100, 0, 180), first, "", "shared:1:224,shared:1:9472,cpu:0:0,shared:1:224"},
		"one whole card":  {sharded(15_000, 200), rules.Rule{}, "", "exclusive:1:0,shared:1:224"},
		"even":            {sharded(900, 1000), rules.Rule{}, "", ""},
		"pinned as whole": {sharded(200, 9000), rules.Rule{}, "t memory=10GiB # why", ""},
	} {
		if rule, _ := derive(t, c.test, c.previous, c.overrides); rules.FormatShards(rule.Shards) != c.want {
			t.Errorf("%s: got %s, want %s", name, rules.FormatShards(rule.Shards), c.want)
		}
	}
}

func TestStepsAreCoarseAndSticky(t *testing.T) {
	options := Options{Policy: DefaultPolicy(), Previous: rules.New()}
	options.Policy.Steps = true
	var got [][2]float64
	for _, figures := range [][2]float64{{11, 0.1}, {12, 0.9}, {5, 0.2}, {17, 17}, {14, 26}, {0.2, 1.5}} {
		test := measured(100, 1, 0)
		test.Seconds, test.CPUSeconds = figures[0], figures[1]
		rule := Decide("t", test, options)
		options.Previous.Tests["t"], got = rule, append(got, [2]float64{rule.Seconds, rule.CPUs})
	}
	if diff := cmp.Diff([][2]float64{{8, 0.03125}, {8, 0.0625}, {8, 0.0625}, {16, 1}, {16, 1}, {1, 8}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestListsInOtherToolsFormatsAreRefused(t *testing.T) {
	p := profile.New()
	for _, name := range []string{"//a:x", "//a:y", "conv"} {
		p.Tests[name] = profile.Test{}
	}
	for list, want := range map[string]string{
		"//a:x (9f2c1ab)|//a:y (9f2c1ab)":       "more than a test's name",
		"cc_test rule //a:x":                    "more than a test's name",
		"Test project /b|Test #1: conv":         "more than a test's name",
		"conv|//a:x\t./x --flag|//a:y\t./y":     "more than a test's name",
		"a:x|a:y":                               "none of the profile's tests",
		"//a:x|new":                             "",
		"//a:x|//a:y|conv|conv with a big tile": "",
	} {
		if err := CheckTestList("f", strings.Split(list, "|"), p); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", list, err, want)
		}
	}
}
