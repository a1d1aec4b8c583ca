package rulegen

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// measured returns a test on a card of 10,000 MiB.
func measured(peak int64, gpus, busy int) profile.Test {
	return profile.Test{
		Machine: profile.Machine{CardMemoryMiB: 10_000}, PeakMiB: &peak, GPUs: gpus, Utilization: &record.Utilization{GPUMean: busy},
	}
}

func shared(mib int64) rules.Rule { return rules.Rule{Group: rules.Shared, MemoryMiB: mib, GPUs: 1} }

func derive(t *testing.T, test profile.Test, previous rules.Rule, overrides string) (rules.Rule, []string) {
	t.Helper()
	p := profile.New()
	p.Tests["t"] = test
	options := Options{Policy: DefaultPolicy()}
	if previous.Group != "" {
		options.Previous = &rules.Set{Tests: map[string]rules.Rule{"t": previous}}
	}
	var err error
	if options.Overrides, err = DecodeOverrides("f", []byte(overrides)); err != nil {
		t.Fatal(err)
	}
	set := Derive(p, options)
	if err := set.Tests["t"].Check(); err != nil {
		t.Error(err)
	}
	return set.Tests["t"], options.Overrides.Warnings(p, set)
}

func TestGroups(t *testing.T) {
	failed := measured(100, 1, 0)
	failed.Failure = "exit status 1"
	none, whole, all := rules.Rule{}, exclusive(1, ""), exclusive(rules.AllGPUs, "")
	for name, c := range map[string]struct {
		test     profile.Test
		previous rules.Rule
		want     string
	}{
		"no GPU":                  {measured(0, 0, 0), none, "cpu, no reservation"},
		"headroom, rounded up":    {measured(1000, 1, 0), none, "shared, 1056 MiB on one card"},
		"exactly on a step":       {measured(640, 1, 0), none, "shared, 672 MiB on one card"},
		"two cards":               {measured(1, 2, 0), none, "shared, 32 MiB on each of 2 cards"},
		"a peak alone":            {profile.Test{PeakMiB: new(int64(500))}, none, "shared, 544 MiB on one card"},
		"unknown":                 {profile.Test{GPUs: 1}, shared(64), "exclusive, all cards"},
		"touched, with no memory": {measured(0, 1, 0), none, "exclusive, all cards"},
		"failed":                  {failed, shared(128), "exclusive, all cards"},
		"at 90%":                  {measured(9000, 1, 0), none, "shared, 9472 MiB on one card"},
		"above 90%":               {measured(9001, 2, 0), none, "exclusive, 2 cards"},
		"nearly busy":             {measured(100, 1, 59), none, "shared, 128 MiB on one card"},
		"busy":                    {measured(100, 1, 60), none, "exclusive, one card"},

		"budget still covers":       {measured(1056, 1, 0), shared(1056), "shared, 1056 MiB on one card"},
		"budget outgrown":           {measured(1057, 1, 0), shared(1056), "shared, 1120 MiB on one card"},
		"budget at the ceiling":     {measured(1000, 1, 0), shared(1320), "shared, 1320 MiB on one card"},
		"budget above the ceiling":  {measured(1000, 1, 0), shared(1321), "shared, 1056 MiB on one card"},
		"a small budget's band":     {measured(10, 1, 0), shared(96), "shared, 96 MiB on one card"},
		"budget above the card":     {measured(8800, 1, 0), shared(10_016), "shared, 9248 MiB on one card"},
		"noise over 90%":            {measured(9100, 1, 0), shared(9472), "shared, 9472 MiB on one card"},
		"noise under 90%":           {measured(8600, 1, 0), whole, "exclusive, one card"},
		"well under 90%":            {measured(8500, 1, 0), whole, "shared, 8928 MiB on one card"},
		"noise over busy":           {measured(100, 1, 74), shared(128), "shared, 128 MiB on one card"},
		"well over busy":            {measured(100, 1, 75), shared(128), "exclusive, one card"},
		"noise under busy":          {measured(100, 1, 45), whole, "exclusive, one card"},
		"well under busy":           {measured(100, 1, 44), whole, "shared, 128 MiB on one card"},
		"measured for a first time": {measured(100, 1, 59), all, "shared, 128 MiB on one card"},
		"cpu no longer":             {measured(1, 1, 0), rules.Rule{Group: rules.CPU}, "shared, 32 MiB on one card"},
	} {
		rule, _ := derive(t, c.test, c.previous, "")
		if Describe(rule) != c.want {
			t.Errorf("%s: got %s, want %s", name, Describe(rule), c.want)
		}
		if again, _ := derive(t, c.test, rule, ""); !reflect.DeepEqual(again, rule) {
			t.Errorf("%s: a second pass turns %+v into %+v", name, rule, again)
		}
	}
}

func TestOverrides(t *testing.T) {
	cpu, small, busy, unknown := measured(0, 0, 0), measured(1000, 2, 0), measured(1000, 1, 99), profile.Test{}
	for _, c := range []struct {
		test                profile.Test
		lines, want, warned string
	}{
		{small, "t group=exclusive # why", "exclusive, 2 cards", ""},
		{small, "t gpus=all # why", "exclusive, all cards", ""},
		{small, "t gpus=4 # why", "shared, 1056 MiB on each of 4 cards", ""},
		{small, " \"t\"\tMemory = 2 GiB  gpus=\"3\"#why ", "shared, 2048 MiB on each of 3 cards", ""},
		{small, "t gpus=1 # why", "shared, 1056 MiB on one card", "seen on 2 cards"},
		{small, "t memory=512MiB # why", "shared, 512 MiB on each of 2 cards", "below its peak"},
		{small, "t memory=1TiB # why", "shared, 1048576 MiB on each of 2 cards", "above the card"},
		{small, "t group=cpu # why", "cpu, no reservation", "was seen on a GPU"},
		{cpu, "t gpus=2 # why", "exclusive, 2 cards", ""},
		{cpu, "t group=exclusive # why", "exclusive, one card", ""},
		{busy, "t group=shared # why", "shared, 1056 MiB on one card", ""},
		{unknown, "t group=exclusive # why", "exclusive, all cards", ""},
		{unknown, "t memory=1GiB # why", "shared, 1024 MiB on one card", ""},
		{unknown, "* group=shared # why", "exclusive, all cards", "stays exclusive"},
		{cpu, "t gpus=2 # a\n* gpus=3 # b", "exclusive, 3 cards", "f:1: t applies to no test"},
		{cpu, "# note\n\n* gpus=3 # a\nt gpus=2 # b", "exclusive, 2 cards", "f:3: * applies to no test"},
	} {
		rule, warnings := derive(t, c.test, rules.Rule{}, c.lines)
		warned := strings.Join(warnings, "\n")
		if Describe(rule) != c.want || !strings.Contains(warned, c.warned) || c.warned == "" && warned != "" {
			t.Errorf("%q: got %s with %q, want %s with %q", c.lines, Describe(rule), warned, c.want, c.warned)
		}
	}
}

func TestBadOverridesNameTheirLine(t *testing.T) {
	for line, want := range map[string]string{
		"t":                                 "needs a setting",
		"t gpus=2":                          "reason is missing",
		"t exclusive # why":                 `"exclusive" is not a setting`,
		"my test gpus=2 # why":              "quote a pattern",
		`"t gpus=2 # why`:                   "closing quote",
		`"" gpus=2 # why`:                   "empty",
		"t memory=1,5GiB # why":             "comma",
		"t memory=512 # why":                "needs a unit",
		"t memory=0GiB # why":               "above 0",
		"t gpus=0 # why":                    "number from 1",
		"t gpus=1 gpus=2 # why":             "twice",
		"t cards=2 # why":                   `unknown setting "cards"`,
		"t group=solo # why":                "unknown group",
		"t group=cpu gpus=1 # why":          "neither",
		"t group=exclusive memory=1G # why": "whole cards",
		"t memory=1G gpus=all # why":        "not all",
	} {
		_, err := DecodeOverrides("f", []byte("# first\n"+line))
		if err == nil || !strings.HasPrefix(err.Error(), "f:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	if _, err := DecodeOverrides("f", []byte(strings.Repeat("* gpus=1 # why\n", MaxWildcardOverrides+1))); err == nil {
		t.Error("the limit on wildcards does not hold")
	}
}

func TestPatterns(t *testing.T) {
	names := []string{"//a:x", "//a/b:x", "//ab:x", "@r//a:x", "f.py::t[1]", "f.py::t[*]", "a b#c", "aba"}
	for line, want := range map[string][]string{
		"//a/...":     {"//a:x", "//a/b:x"},
		"//a/...:all": {"//a:x", "//a/b:x"},
		"//...":       {"//a:x", "//a/b:x", "//ab:x"},
		"//a:all":     {"//a:x"},
		"@@//a:x":     {"//a:x"},
		"@@r//...":    {"@r//a:x"},
		"*a*:x":       {"//a:x", "//a/b:x", "//ab:x", "@r//a:x"},
		"f.py::t[1]":  {"f.py::t[1]"},
		"f.py::t[*]":  {"f.py::t[1]", "f.py::t[*]"},
		`f.py::t[\*]`: {"f.py::t[*]"},
		`'a b#c'`:     {"a b#c"},
		`a\ b#c`:      {"a b#c"},
		"ab*ba":       nil,
	} {
		overrides, err := DecodeOverrides("f", []byte(line+" gpus=1 # why"))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, name := range names {
			if overrides.find(name) != nil {
				got = append(got, name)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", line, diff)
		}
	}
}

func TestExpectationsFollowOnlyRealChanges(t *testing.T) {
	test := measured(1000, 1, 20)
	test.Seconds, test.CPUSeconds, test.HostMemoryMiB = 10, 25, 300
	first, _ := derive(t, test, rules.Rule{}, "")
	want := rules.Rule{
		Group: rules.Shared, MemoryMiB: 1056, GPUs: 1, Reason: "fits beside others",
		PeakMiB: 1000, Seconds: 10, CPUs: 2.5, HostMemoryMiB: 300, GPUPercent: 20,
	}
	if !reflect.DeepEqual(first, want) {
		t.Errorf("got %+v", first)
	}
	test.Seconds, *test.PeakMiB, test.HostMemoryMiB = 10.5, 1010, 310
	if noisy, _ := derive(t, test, first, ""); !reflect.DeepEqual(noisy, first) {
		t.Errorf("noise gave %+v", noisy)
	}
	test.Seconds = 20
	if slower, _ := derive(t, test, first, ""); slower.Seconds != 20 || slower.CPUs != 1.25 {
		t.Errorf("a slower test gave %+v", slower)
	}
}
