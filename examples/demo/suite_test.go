// Package demo_test checks that the example suite's checked-in profile and rules are current.
// docs/development/building.md has the commands that refresh them.
package demo_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

const profilePath = "examples/suite/gpu_profile.json"

func TestTheRulesFollowFromTheProfile(t *testing.T) {
	m := testenv.NewMachine(t)
	for _, rules := range []string{"examples/suite/gpu_rules.bzl", "examples/suite/gpu_rules.json"} {
		m.Run(m.Command(testenv.Tool(t, "ruler"), "--profile", testenv.File(t, profilePath), "--output", testenv.File(t, rules), "--check")).Want(0)
	}
}

// The driver's own record is the truth here, so this also checks what the profiler measured.
func TestTheProfileHoldsWhatTheProgramsAllocate(t *testing.T) {
	p, err := profile.Load(testenv.File(t, profilePath))
	if err != nil {
		t.Fatal(err)
	}
	measured, allocated := map[string]string{}, map[string]string{}
	for name, test := range p.Tests {
		if peak, known := test.Peak(); known && test.Failure == "" {
			measured[name] = describe(peak, test.GPUs)
		}
	}
	for name, command := range commands(t) {
		m := testenv.NewMachine(t)
		m.Run(m.Command(testenv.File(t, "examples/suite/"+command[0]), command[1:]...)).Want(0)
		byCard := map[int]int64{}
		for _, holding := range m.Record().Holdings {
			byCard[holding.Card] += holding.PeakMiB
		}
		allocated["//examples/suite:"+name] = describe(slices.Max(slices.AppendSeq([]int64{0}, maps.Values(byCard))), len(byCard))
	}
	if diff := cmp.Diff(allocated, measured); diff != "" {
		t.Errorf("%s is stale (-allocated +in the profile):\n%s", profilePath, diff)
	}
}

func describe(peakMiB int64, cards int) string {
	return fmt.Sprintf("%d MiB on each of %d cards", peakMiB, cards)
}

// pause matches the arguments that only take time.
var pause = regexp.MustCompile(` (host|busy)_ms=\d+`)

func commands(t *testing.T) map[string][]string {
	text, err := document.ReadText(testenv.File(t, "examples/suite/commands.txt"))
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(pause.ReplaceAllString(line, ""))
		all[words[0]] = words[1:]
	}
	return all
}
